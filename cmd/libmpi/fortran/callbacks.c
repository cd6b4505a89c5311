// The predefined callbacks, and the C callbacks that call Fortran's. Operations and error handlers need none, since
// C passes their arguments by reference too, and the engine calls those of attributes.

#include <stdlib.h>

#include "binding.h"

#define UNUSED __attribute__((unused))

#define COPY_FUNCTION(name, Value, copies) \
	EXPORT void name(UNUSED fint *object, UNUSED fint *keyval, UNUSED Value *state, Value *in, Value *out, fint *flag, fint *ierror) { \
		if (copies) { \
			*out = *in; \
		} \
		*flag = logical(copies); \
		*ierror = MPI_SUCCESS; \
	}

#define ATTRIBUTE_FUNCTIONS(prefix, Value) \
	COPY_FUNCTION(prefix##_null_copy_fn_, Value, false) \
	COPY_FUNCTION(prefix##_dup_fn_, Value, true) \
	EXPORT void prefix##_null_delete_fn_(UNUSED fint *object, UNUSED fint *keyval, UNUSED Value *value, UNUSED Value *state, fint *ierror) { \
		*ierror = MPI_SUCCESS; \
	}

ATTRIBUTE_FUNCTIONS(mpi, fint)
ATTRIBUTE_FUNCTIONS(mpi_comm, MPI_Aint)
ATTRIBUTE_FUNCTIONS(mpi_type, MPI_Aint)
ATTRIBUTE_FUNCTIONS(mpi_win, MPI_Aint)

struct generalized {
	void (*query)(MPI_Aint *state, fint *status, fint *ierror);
	void (*free)(MPI_Aint *state, fint *ierror);
	void (*cancel)(MPI_Aint *state, fint *complete, fint *ierror);
	MPI_Aint state, *variable;
};

// Other MPIs give callbacks the program's variable, which may be gone by then. Here they get a copy. For programs that
// look for a callback's change in the variable, it is stored there too, if the variable still has the old value.
static void keep_state(struct generalized *g, MPI_Aint state) {
	if (state != g->state && *g->variable == g->state) {
		*g->variable = state;
	}
	g->state = state;
}

static int query_generalized(void *closure, MPI_Status *status) {
	struct generalized *g = closure;
	MPI_Aint state = g->state;
	fint fields[MPI_F_STATUS_SIZE], code = MPI_SUCCESS;
	for (int i = 0; i < MPI_F_STATUS_SIZE; i++) {
		fields[i] = ((int *)status)[i];
	}
	g->query(&state, fields, &code);
	for (int i = 0; i < MPI_F_STATUS_SIZE; i++) {
		((int *)status)[i] = (int)fields[i];
	}
	keep_state(g, state);
	return (int)code;
}

static int free_generalized(void *closure) {
	struct generalized *g = closure;
	MPI_Aint state = g->state;
	fint code = MPI_SUCCESS;
	g->free(&state, &code);
	keep_state(g, state);
	free(g);
	return (int)code;
}

static int cancel_generalized(void *closure, int complete) {
	struct generalized *g = closure;
	MPI_Aint state = g->state;
	fint code = MPI_SUCCESS;
	g->cancel(&state, &(fint){logical(complete)}, &code);
	keep_state(g, state);
	return (int)code;
}

int muster_grequest_start(struct call *call, void *query_fn, void *free_fn, void *cancel_fn, MPI_Aint *state,
	MPI_Request *request, __typeof__(MPI_Grequest_start) *next) {
	struct generalized *g = muster_allocate(call, sizeof *g);
	if (g == NULL) {
		return call->code;
	}
	*g = (struct generalized){query_fn, free_fn, cancel_fn, *state, state};
	int code = next(query_generalized, free_generalized, cancel_generalized, g, request);
	if (code != MPI_SUCCESS) {
		free(g);
	}
	return code;
}

// A conversion's count is an INTEGER or of MPI_COUNT_KIND, and either starts where an MPI_Count does.
typedef void conversion(void *user, fint *datatype, MPI_Count *count, void *file, MPI_Offset *position, MPI_Aint *state, fint *ierror);

// Only its address has a meaning.
EXPORT void mpi_conversion_fn_null_(UNUSED void *user, UNUSED fint *datatype, UNUSED MPI_Count *count, UNUSED void *file,
	UNUSED MPI_Offset *position, UNUSED MPI_Aint *state, fint *ierror) {
	*ierror = MPI_ERR_CONVERSION;
}
ALIAS(mpi_conversion_fn_null_c_, mpi_conversion_fn_null_);

// A representation is never unregistered, so this is never freed.
struct datarep {
	conversion *read, *write;
	void (*extent)(fint *datatype, MPI_Aint *extent, MPI_Aint *state, fint *ierror);
	MPI_Aint state;
};

#define CONVERSION(name, Count, direction) \
	static int name(void *user, MPI_Datatype datatype, Count count, void *file, MPI_Offset position, void *closure) { \
		struct datarep *d = closure; \
		fint code = MPI_SUCCESS; \
		d->direction(user, &(fint){TO_FORTRAN(Datatype, datatype)}, &(MPI_Count){count}, file, &position, &d->state, &code); \
		return (int)code; \
	}

CONVERSION(read_small, int, read)
CONVERSION(write_small, int, write)
CONVERSION(read_large, MPI_Count, read)
CONVERSION(write_large, MPI_Count, write)

static int file_extent(MPI_Datatype datatype, MPI_Aint *extent, void *closure) {
	struct datarep *d = closure;
	fint code = MPI_SUCCESS;
	d->extent(&(fint){TO_FORTRAN(Datatype, datatype)}, extent, &d->state, &code);
	return (int)code;
}

int muster_register_datarep(struct call *call, const char *name, void *read, void *write, void *extent, MPI_Aint state, bool large) {
	struct datarep *d = muster_allocate(call, sizeof *d);
	if (d == NULL) {
		return call->code;
	}
	*d = (struct datarep){read, write, extent, state};
	bool reads = read != mpi_conversion_fn_null_ && read != mpi_conversion_fn_null_c_;
	bool writes = write != mpi_conversion_fn_null_ && write != mpi_conversion_fn_null_c_;
	int code = large ? PMPI_Register_datarep_c(name, reads ? read_large : NULL, writes ? write_large : NULL, file_extent, d)
			 : PMPI_Register_datarep(name, reads ? read_small : NULL, writes ? write_small : NULL, file_extent, d);
	if (code != MPI_SUCCESS) {
		free(d);
	}
	return code;
}
