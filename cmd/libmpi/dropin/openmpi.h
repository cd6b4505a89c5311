// The handles and the status of Open MPI's ABI.

#define PEER_NAME "Open MPI"
#define FORTRAN_HAS_INDEXES

typedef uintptr_t handle_bits;

// A handle that a call has made is odd, unlike the address of a predefined object.
static inline bool is_tagged(handle_bits handle) { return handle & 1; }
static inline intptr_t untagged(handle_bits handle) { return (intptr_t)(handle >> 1); }

// No object is smaller than 256 bytes.
static inline size_t hash_handle(handle_bits handle) { return handle >> 8; }

static inline int high_count(const peer_Status *status) { return status->count_high; }
static inline bool is_cancelled(const peer_Status *status) { return status->cancelled != 0; }

static inline void set_high_count(peer_Status *status, int high, bool cancelled) {
	status->count_high = high, status->cancelled = cancelled;
}
