// What the generated entries use to turn the arguments of another MPI's ABI, the peer's, into the standard's and back.
// A function in_KIND returns the standard's value, and out_KIND the peer's.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#include "../engine/local.h"
#include "peer.h"

#pragma GCC visibility push(hidden)

#define EXPORT __attribute__((visibility("default")))
#define LIKELY(condition) __builtin_expect(!!(condition), true)

// Labels give the entries their names, which the standard's header has declared with other types.
#define PMPI_ENTRY(Result, name, ...) \
	EXPORT Result peer_##name(__VA_ARGS__) __asm__("P" #name); \
	Result peer_##name(__VA_ARGS__)
#define ENTRY(Result, name, ...) \
	EXPORT Result weak_##name(__VA_ARGS__) __asm__(#name) __attribute__((weak, alias("P" #name))); \
	PMPI_ENTRY(Result, name, __VA_ARGS__)
#define ALSO_NAMED(name, other) \
	EXPORT extern __typeof__(peer_##name) peer_##other __asm__("P" #other) __attribute__((alias("P" #name))); \
	EXPORT extern __typeof__(peer_##name) weak_##other __asm__(#other) __attribute__((weak, alias("P" #name)))
#define MISSING(name) \
	ENTRY(int, name, void) { return out_error(muster_lack(#name)); } \
	_Static_assert(true, "")

#define DEFINE_DUP_FN(name) \
	EXPORT int name(peer_Comm object, int keyval, void *state, void *value, void **copy, int *flag) { \
		return (void)object, (void)keyval, (void)state, *copy = value, *flag = true, MPI_SUCCESS; \
	}
#define DEFINE_NULL_COPY_FN(name) \
	EXPORT int name(peer_Comm object, int keyval, void *state, void *value, void **copy, int *flag) { \
		return (void)object, (void)keyval, (void)state, (void)value, (void)copy, *flag = false, MPI_SUCCESS; \
	}
#define DEFINE_NULL_DELETE_FN(name) \
	EXPORT int name(void) { return MPI_SUCCESS; }

// No call gives this as a handle, a named value or a part of a status.
#define UNSET (intptr_t)(INT_MIN + 1)

// The standard's handles from FIRST_MADE on are not predefined. The last few before it name nothing.
enum { FIRST_MADE = MUSTER_CHUNK, NO_HANDLE = FIRST_MADE - 1, LB_MARKER = NO_HANDLE - 1, UB_MARKER = NO_HANDLE - 2 };
enum { HANDLE_SLOTS = 8192, MOST_SPAWNED = 1 << 16 };

static inline bool is_real(const void *pointer) { return (uintptr_t)pointer >= MUSTER_FIRST_ADDRESS; }

#include PEER_HEADER // mpich.h or openmpi.h

#define HANDLE_BITS(handle) (handle_bits)(uintptr_t)(handle)

// tables.c, which is generated. The known handles count from 1.
extern const struct known_handle {
	handle_bits peer;
	int standard;
} muster_known_handles[];
extern const size_t muster_known_handle_count;
extern const handle_bits muster_predefined_handles[FIRST_MADE];
extern const char muster_standard_names[];

// library.c
extern struct muster_standard muster_standard;
int muster_raise(const char *function, int class, const char *cause);
int muster_lack(const char *function);

// convert.c
extern uint8_t muster_handle_slots[HANDLE_SLOTS]; // a hash table of the known handles
void muster_index_handles(void);
intptr_t muster_search_handle(handle_bits handle);
int muster_out_error(int code);
int in_error(int code);
void *muster_allocate_array(MPI_Count n, size_t size);
void muster_put_cut(char *to, size_t room, const char *from, int *length);
int muster_copy_peer_status(const char *function, const void *from, void *to);
int muster_count_peers(MPI_Comm comm);
int muster_count_neighbors(MPI_Comm comm, bool outgoing);
bool muster_is_rank(MPI_Comm comm, int rank);

// callbacks.c
enum role {
	ROLE_user, ROLE_user_c, ROLE_handler, ROLE_copy, ROLE_delete, ROLE_fortran_copy_fn, ROLE_fortran_delete_fn,
	ROLE_grequest_query, ROLE_grequest_free, ROLE_grequest_cancel,
	ROLE_datarep_extent, ROLE_datarep_conversion, ROLE_datarep_conversion_c,
	ROLE_t_event_cb, ROLE_t_event_free_cb, ROLE_t_event_dropped_cb,
};
void *muster_adapt(enum role role, void *function);
#define ADAPTED(role, function) muster_adapt(ROLE_##role, function)

// A handle is never dereferenced, since an argument that the call ignores may hold anything.
static inline intptr_t in_handle(handle_bits handle) {
	if (is_tagged(handle)) {
		return untagged(handle);
	}
	const struct known_handle *known = &muster_known_handles[muster_handle_slots[hash_handle(handle) % HANDLE_SLOTS]];
	return LIKELY(known->peer == handle) ? known->standard : muster_search_handle(handle);
}

static inline handle_bits out_handle(intptr_t handle) {
	return (uintptr_t)handle < FIRST_MADE ? muster_predefined_handles[handle] : MUSTER_TAGGED(handle);
}

#define HANDLE_KIND(Kind, in) \
	static inline MPI_##Kind in_##Kind(peer_##Kind handle) { return (MPI_##Kind)(in); } \
	static inline peer_##Kind out_##Kind(MPI_##Kind handle) { return (peer_##Kind)(uintptr_t)out_handle(W(handle)); }

HANDLE_KIND(Comm, in_handle(HANDLE_BITS(handle)))
HANDLE_KIND(Datatype, in_handle(HANDLE_BITS(handle)))
HANDLE_KIND(Errhandler, in_handle(HANDLE_BITS(handle)))
HANDLE_KIND(File, in_handle(HANDLE_BITS(handle)))
HANDLE_KIND(Group, in_handle(HANDLE_BITS(handle)))
HANDLE_KIND(Info, in_handle(HANDLE_BITS(handle)))
HANDLE_KIND(Op, in_handle(HANDLE_BITS(handle)))
HANDLE_KIND(Session, in_handle(HANDLE_BITS(handle)))
HANDLE_KIND(Win, in_handle(HANDLE_BITS(handle)))
// MPICH has one value for these two null handles.
HANDLE_KIND(Message, HANDLE_BITS(handle) == PEER_MPI_MESSAGE_NULL ? W(MPI_MESSAGE_NULL) : in_handle(HANDLE_BITS(handle)))
HANDLE_KIND(Request, HANDLE_BITS(handle) == PEER_MPI_REQUEST_NULL ? W(MPI_REQUEST_NULL) : in_handle(HANDLE_BITS(handle)))

// A kind is the standard's null handle of that kind.
#define KIND_OF(null) ((null) >> 3)
enum { KINDS = KIND_OF(FIRST_MADE), FORTRAN_INDEXES = 80 };

#ifdef FORTRAN_HAS_INDEXES
// tables.c. An index is stored plus 1, so that 0 stands for none. Other handles are the standard's in Fortran.
extern const uint8_t muster_fortran_indexes[FIRST_MADE];
extern const uint16_t muster_fortran_handles[KINDS][FORTRAN_INDEXES];

static inline int in_fortran(intptr_t kind, int handle) {
	return (unsigned)handle < FORTRAN_INDEXES ? muster_fortran_handles[KIND_OF(kind)][handle] : handle;
}

static inline int out_fortran(intptr_t handle) {
	return (uintptr_t)handle < FIRST_MADE && muster_fortran_indexes[handle] != 0 ? muster_fortran_indexes[handle] - 1 : (int)handle;
}

static inline int to_fortran(handle_bits handle) { return handle == 0 ? -1 : out_fortran(in_handle(handle)); }

static inline handle_bits from_fortran(void *kind, int handle) {
	intptr_t standard = in_fortran(W(kind), handle);
	return standard == LB_MARKER ? PEER_MPI_LB : standard == UB_MARKER ? PEER_MPI_UB : standard < 0 ? 0 : out_handle(standard);
}
#else
static inline int in_fortran(intptr_t kind, int handle) { return (void)kind, (int)in_handle((handle_bits)handle); }
static inline int out_fortran(intptr_t handle) { return (int)out_handle(handle); }
static inline int to_fortran(handle_bits handle) { return (int)handle; }
static inline handle_bits from_fortran(void *kind, int handle) { return (void)kind, (handle_bits)handle; }
#endif

static inline int out_error(int code) { return LIKELY(code == MPI_SUCCESS) ? MPI_SUCCESS : muster_out_error(code); }

static inline void *in_buffer(const void *buffer) {
	return W(buffer) == PEER_MPI_IN_PLACE ? MPI_IN_PLACE : W(buffer) == PEER_MPI_BUFFER_AUTOMATIC ? MPI_BUFFER_AUTOMATIC : (void *)buffer;
}

static inline void out_buffer(void **buffer) {
	if (*buffer == MPI_BUFFER_AUTOMATIC) {
		*buffer = (void *)PEER_MPI_BUFFER_AUTOMATIC;
	}
}

static inline int *in_weights(const int *weights) {
	return W(weights) == PEER_MPI_UNWEIGHTED ? MPI_UNWEIGHTED : W(weights) == PEER_MPI_WEIGHTS_EMPTY ? MPI_WEIGHTS_EMPTY : (int *)weights;
}

static inline MPI_T_pvar_handle in_pvar_handle(MPI_T_pvar_handle handle) {
	return W(handle) == PEER_MPI_T_PVAR_ALL_HANDLES ? MPI_T_PVAR_ALL_HANDLES : handle;
}

// engine/status.go has the layout of the standard's status.
static inline MPI_Status *in_status(const peer_Status *from, MPI_Status *to) {
	if (!is_real(from)) {
		return MPI_STATUS_IGNORE;
	}
	to->MPI_SOURCE = in_rank(from->MPI_SOURCE), to->MPI_TAG = in_tag(from->MPI_TAG);
	to->MPI_ERROR = from->MPI_ERROR == MPI_SUCCESS ? MPI_SUCCESS : in_error(from->MPI_ERROR);
	to->MPI_internal[0] = from->count_low, to->MPI_internal[1] = high_count(from), to->MPI_internal[2] = is_cancelled(from);
	return to;
}

static inline MPI_Status *blank_status(const peer_Status *wanted, MPI_Status *status) {
	status->MPI_SOURCE = status->MPI_ERROR = UNSET;
	return is_real(wanted) ? status : MPI_STATUS_IGNORE;
}

static inline void out_status(peer_Status *to, const MPI_Status *from) {
	if (from->MPI_SOURCE != UNSET) {
		to->MPI_SOURCE = out_rank(from->MPI_SOURCE), to->MPI_TAG = out_tag(from->MPI_TAG), to->count_low = from->MPI_internal[0];
		set_high_count(to, from->MPI_internal[1], from->MPI_internal[2] != 0);
	}
	if (from->MPI_ERROR != UNSET) {
		to->MPI_ERROR = out_error(from->MPI_ERROR);
	}
}

// ARRAY declares c_NAME, which stands for the array NAME in the call, and is null if that is. It has n_NAME elements.
enum { ROOM = 256 };
#define ARRAY(Type, name, n) \
	Type room_##name[ROOM]; \
	const MPI_Count n_##name = is_real(name) ? (n) : 0; \
	Type *c_##name = !is_real(name) ? NULL : n_##name <= ROOM ? room_##name : muster_allocate_array(n_##name, sizeof(Type))
#define FREE_ARRAY(name) \
	if (n_##name > ROOM) free(c_##name)
#define EACH(name) for (MPI_Count i = 0; i < n_##name; i++)
#define IN_ARRAY(Kind, name) EACH(name) c_##name[i] = in_##Kind(name[i])
#define BLANK_ARRAY(name) EACH(name) c_##name[i] = (__typeof__(*c_##name))UNSET
#define OUT_ARRAY(Kind, name) EACH(name) if (W(c_##name[i]) != UNSET) name[i] = out_##Kind(c_##name[i])
// A call can change a request only to null.
#define OUT_REQUESTS(name) EACH(name) if (c_##name[i] == MPI_REQUEST_NULL) name[i] = (peer_Request)PEER_MPI_REQUEST_NULL
#define STATUSES(name, n) \
	ARRAY(MPI_Status, name, n); \
	EACH(name) blank_status(name, &c_##name[i])
#define PUT_STATUSES(name, n) \
	EACH(name) out_status(&name[i], &c_##name[i]); \
	FREE_ARRAY(name)

#pragma GCC visibility pop
