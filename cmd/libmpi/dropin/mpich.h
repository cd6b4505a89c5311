// The handles and the status of MPICH's ABI.

#define PEER_NAME "MPICH"

typedef uint32_t handle_bits;

// A handle that a call has made is the standard's with the top bit set. The pair types have that bit too, but they are
// too low in their other 24 bits to be taken for one.
static inline bool is_tagged(handle_bits handle) { return (int32_t)handle < 0 && handle - PEER_MPI_FLOAT_INT >= FIRST_MADE; }
static inline intptr_t untagged(handle_bits handle) { return handle & INT32_MAX; }

// The top six bits give the kind, and the lowest seven tell its predefined handles apart.
static inline size_t hash_handle(handle_bits handle) { return (handle >> 26) << 7 | (handle & 127); }

static inline int high_count(const peer_Status *status) { return (int)((unsigned)status->count_high >> 1); }
static inline bool is_cancelled(const peer_Status *status) { return status->count_high & 1; }

static inline void set_high_count(peer_Status *status, int high, bool cancelled) {
	status->count_high = (int)((unsigned)high << 1 | cancelled);
}
