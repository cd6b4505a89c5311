// What the generated procedures use to turn Fortran's arguments into C's and back.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "compiler.h" // the output of probe.f90

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Callbacks read the first bytes of a wider integer as an INTEGER"
#endif

// An fint is an INTEGER, a LOGICAL or a handle of mpi_f08.
#if INTEGER_SIZE == 4 && LOGICAL_SIZE == 4
typedef int fint;
#elif INTEGER_SIZE == 8 && LOGICAL_SIZE == 8
typedef int64_t fint;
#else
#error "INTEGER and LOGICAL must both have four bytes, or both eight"
#endif

#define EXPORT __attribute__((visibility("default")))
#define ALIAS(name, of) EXPORT extern __typeof__(of) name __attribute__((alias(#of)))
// Several names share one body, which halves the time to compile.
#define SHARED static __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

#include "abi.h" // of the folder standard, or of another ABI

// A call is one call from Fortran.
struct call {
	const char *name;
	int kind, owner;         // the object whose handler gets the errors, as abi/extensions.txt explains
	int code;                // C's function is called only while this is MPI_SUCCESS
	bool owner_is_valid;     // known to be so
	struct scratch *scratch; // freed at the end
};

#define BEGIN(name, ...) struct call call = {name, __VA_ARGS__, MPI_SUCCESS, false, NULL}

// Integers are an array of any kind.
struct integers {
	const void *base;
	size_t width;
};

#define INTEGERS(array) ((struct integers){array, sizeof *(array)})

INLINE MPI_Count element(struct integers array, MPI_Count i) {
	return array.width == sizeof(int) ? ((const int *)array.base)[i] : ((const int64_t *)array.base)[i];
}

enum { ROOM = 64 }; // An array of this many handles needs no malloc.

// No value of a hint or name of a process set needs more. The engine keeps to the standard ABI's limits, whatever a peer's are.
enum { STRING_ROOM = 2048 };

// convert.c. A function that fails raises the error, sets the call's code and returns null.
void muster_refuse(struct call *call, int class, const char *format, ...) __attribute__((format(printf, 3, 4)));
void *muster_allocate(struct call *call, size_t size);
void *muster_scratch(struct call *call, size_t size);
void muster_free_scratch(struct scratch *scratch);
int *muster_ints(struct call *call, const fint *array, MPI_Count n, const char *name);
void muster_put_detached(void **address);
int muster_copy_status(const fint *from, fint *to);

// strings.c. The strings of an array lie step strings apart.
char *muster_string(struct call *call, const char *string, size_t length, bool keep_indent);
char **muster_strings(struct call *call, const char *first, size_t length, size_t step, MPI_Count n);
char **muster_argv(struct call *call, const char *first, size_t length, size_t step);
char ***muster_argvs(struct call *call, const char *first, size_t length, MPI_Count n);
void muster_put_string(char *string, size_t length, const char *from);

// lengths.c
bool muster_is_root(struct call *call, fint comm, fint root);
int muster_size(struct call *call, fint comm);
int muster_peers(struct call *call, fint comm);
int muster_neighbors(struct call *call, fint comm, bool outgoing);
int muster_dimensions(struct call *call, fint comm);
MPI_Count muster_own_count(struct call *call, struct integers counts, fint comm);
MPI_Count muster_sum(struct integers array, MPI_Count n);

// callbacks.c
int muster_grequest_start(struct call *call, void *query_fn, void *free_fn, void *cancel_fn, MPI_Aint *state,
	MPI_Request *request, __typeof__(MPI_Grequest_start) *next);
int muster_register_datarep(struct call *call, const char *name, void *read, void *write, void *extent, MPI_Aint state, bool large);

INLINE void end(struct call *call, fint *ierror) {
	if (call->scratch != NULL) {
		muster_free_scratch(call->scratch);
	}
	if (ierror != NULL) {
		*ierror = call->code;
	}
}

INLINE void *address_in_c(void *address) {
	if (IS_IN_PLACE(address)) {
		return MPI_IN_PLACE;
	}
	if (IS_BOTTOM(address)) {
		return MPI_BOTTOM;
	}
	return IS_BUFFER_AUTOMATIC(address) ? MPI_BUFFER_AUTOMATIC : address;
}

INLINE fint logical(int flag) { return flag ? LOGICAL_TRUE : LOGICAL_FALSE; }

INLINE int narrow(struct call *call, fint value, const char *name) {
	if (value != (int)value) {
		muster_refuse(call, MPI_ERR_VALUE_TOO_LARGE, "%s is %lld, which does not fit 32 bits", name, (long long)value);
	}
	return (int)value;
}

// With an INTEGER of four bytes, C uses Fortran's array, and its length is not even computed.
#define INTS(array, n, name) (INTEGER_SIZE == 4 ? (int *)(array) : muster_ints(&call, array, n, name))

INLINE void put_ints(fint *array, const int *ints, MPI_Count n) {
	for (MPI_Count i = 0; INTEGER_SIZE != 4 && ints != NULL && i < n; i++) {
		array[i] = ints[i];
	}
}

INLINE void put_indices(fint *array, const int *indices, int n) {
	for (int i = 0; i < n; i++) {
		array[i] = indices[i] + 1;
	}
}

INLINE void put_logicals(fint *array, const int *flags, MPI_Count n) {
	for (MPI_Count i = 0; flags != NULL && i < n; i++) {
		array[i] = logical(flags[i]);
	}
}

INLINE bool is_weight_sentinel(const fint *array) { return IS_UNWEIGHTED(array) || IS_WEIGHTS_EMPTY(array); }

#define WEIGHTS(array, n, name) \
	(!is_weight_sentinel(array) ? INTS(array, n, name) : IS_UNWEIGHTED(array) ? MPI_UNWEIGHTED : MPI_WEIGHTS_EMPTY)

INLINE int *errcodes(fint *array) { return IS_ERRCODES_IGNORE(array) ? MPI_ERRCODES_IGNORE : (int *)array; }

// put_errcodes widens, from the last on, the ints that C has stored at the start of the array.
INLINE void put_errcodes(fint *array, int code, MPI_Comm children) {
	if (INTEGER_SIZE != 4 && code == MPI_SUCCESS && !IS_ERRCODES_IGNORE(array)) {
		int n = 0;
		PMPI_Comm_remote_size(children, &n);
		for (int i = n - 1; i >= 0; i--) {
			array[i] = ((int *)array)[i];
		}
	}
}

INLINE MPI_Status *statuses(struct call *call, fint *array, MPI_Count n) {
	if (is_status_ignore((char *)array)) {
		return MPI_STATUS_IGNORE;
	}
	return (MPI_Status *)(INTEGER_SIZE == 4 ? (int *)array : muster_ints(call, array, n * MPI_F_STATUS_SIZE, NULL));
}

INLINE void put_statuses(fint *array, const MPI_Status *from, MPI_Count n) {
	if (from != MPI_STATUS_IGNORE) {
		put_ints(array, (const int *)from, n * MPI_F_STATUS_SIZE);
	}
}

// These are for the arrays of handles, and MPI-1's of addresses, whose elements may be wider in C. The engine has read
// them when a call returns, even if the operation goes on.
#define ARRAY_CONVERSIONS(Type, to_c, to_fortran) \
	static inline Type *array_of_##Type(struct call *call, const fint *array, MPI_Count n, Type room[static ROOM]) { \
		Type *copy = n <= ROOM ? room : muster_scratch(call, n * sizeof *copy); \
		for (MPI_Count i = 0; copy != NULL && i < n; i++) { \
			copy[i] = to_c; \
		} \
		return copy; \
	} \
	static inline void put_array_of_##Type(fint *array, const Type *copy, MPI_Count n) { \
		for (MPI_Count i = 0; copy != NULL && i < n; i++) { \
			array[i] = to_fortran; \
		} \
	}

ARRAY_CONVERSIONS(MPI_Aint, array[i], (fint)copy[i])
ARRAY_CONVERSIONS(MPI_Datatype, FROM_FORTRAN(Datatype, array[i]), TO_FORTRAN(Datatype, copy[i]))
ARRAY_CONVERSIONS(MPI_Info, FROM_FORTRAN(Info, array[i]), TO_FORTRAN(Info, copy[i]))
ARRAY_CONVERSIONS(MPI_Request, FROM_FORTRAN(Request, array[i]), TO_FORTRAN(Request, copy[i]))
