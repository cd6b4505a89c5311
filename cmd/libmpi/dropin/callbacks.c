// Adapters, which the engine calls in place of the program's callbacks. engine/local.h says how one learns its function.

#include "fortran/callback.h"
#include "translate.h"

static __thread intptr_t function;

// An adapter must read these before it calls anything.
#define CALLEE(Result, ...) Result (*const callee)(__VA_ARGS__) = (Result(*)(__VA_ARGS__))(function & ~FORTRAN_CALLBACK)

// On a little-endian machine this word starts with the handle, whether that is an int or a pointer.
static intptr_t handle_for_callee(const void *handle) {
	return function & FORTRAN_CALLBACK ? out_fortran(W(handle)) : (intptr_t)out_handle(W(handle));
}

static void adapt_user(void *in, void *inout, void *length, MPI_Datatype *datatype) {
	CALLEE(void, void *, void *, void *, intptr_t *);
	callee(in, inout, length, &(intptr_t){handle_for_callee(*datatype)});
}

// Open MPI gives a handler a message too, and ends the arguments with null.
static void adapt_handler(MPI_Comm *object, int *code) {
	CALLEE(void, intptr_t *, int *, ...);
	int given = out_error(*code), changed = given;
	callee(&(intptr_t){handle_for_callee(*object)}, &changed, "", NULL);
	if (changed != given) {
		*code = in_error(changed);
	}
}

static int adapt_copy(MPI_Comm object, int keyval, void *state, void *value, void *copy, int *flag) {
	CALLEE(int, intptr_t, int, void *, void *, void *, int *);
	return in_error(callee(handle_for_callee(object), keyval, state, value, copy, flag));
}

static int adapt_delete(MPI_Comm object, int keyval, void *value, void *state) {
	CALLEE(int, intptr_t, int, void *, void *);
	return in_error(callee(handle_for_callee(object), keyval, value, state));
}

static void adapt_fortran_copy(intptr_t *object, int *keyval, void *state, void *value, void *copy, void *flag, int *code) {
	CALLEE(void, int *, int *, void *, void *, void *, void *, int *);
	callee(&(int){out_fortran(*object)}, keyval, state, value, copy, flag, code);
	*code = in_error(*code);
}

static void adapt_fortran_delete(intptr_t *object, int *keyval, void *value, void *state, int *code) {
	CALLEE(void, int *, int *, void *, void *, int *);
	callee(&(int){out_fortran(*object)}, keyval, value, state, code);
	*code = in_error(*code);
}

static int adapt_query(void *state, MPI_Status *status) {
	CALLEE(int, void *, peer_Status *);
	peer_Status theirs = {0};
	out_status(&theirs, status);
	int code = callee(state, &theirs);
	in_status(&theirs, status);
	return in_error(code);
}

static int adapt_free(void *state) {
	CALLEE(int, void *);
	return in_error(callee(state));
}

static int adapt_cancel(void *state, int complete) {
	CALLEE(int, void *, int);
	return in_error(callee(state, complete));
}

static int adapt_extent(MPI_Datatype datatype, MPI_Aint *extent, void *state) {
	CALLEE(int, peer_Datatype, MPI_Aint *, void *);
	return callee(out_Datatype(datatype), extent, state);
}

#define ADAPT_CONVERSION(name, Count) \
	static int name(void *user, MPI_Datatype datatype, Count count, void *file, MPI_Offset position, void *state) { \
		CALLEE(int, void *, peer_Datatype, Count, void *, MPI_Offset, void *); \
		return callee(user, out_Datatype(datatype), count, file, position, state); \
	}

ADAPT_CONVERSION(adapt_conversion, int)
ADAPT_CONVERSION(adapt_large_conversion, MPI_Count)

static void adapt_event(void *instance, void *registration, int safety, void *state) {
	CALLEE(void, void *, void *, int, void *);
	callee(instance, registration, out_T_cb_safety(safety), state);
}

static void adapt_event_free(void *registration, int safety, void *state) {
	CALLEE(void, void *, int, void *);
	callee(registration, out_T_cb_safety(safety), state);
}

static void adapt_dropped(MPI_Count count, void *registration, int source, int safety, void *state) {
	CALLEE(void, MPI_Count, void *, int, int, void *);
	callee(count, registration, source, out_T_cb_safety(safety), state);
}

static void *const adapters[] = {
	[ROLE_user] = adapt_user,
	[ROLE_user_c] = adapt_user,
	[ROLE_handler] = adapt_handler,
	[ROLE_copy] = adapt_copy,
	[ROLE_delete] = adapt_delete,
	[ROLE_fortran_copy_fn] = adapt_fortran_copy,
	[ROLE_fortran_delete_fn] = adapt_fortran_delete,
	[ROLE_grequest_query] = adapt_query,
	[ROLE_grequest_free] = adapt_free,
	[ROLE_grequest_cancel] = adapt_cancel,
	[ROLE_datarep_extent] = adapt_extent,
	[ROLE_datarep_conversion] = adapt_conversion,
	[ROLE_datarep_conversion_c] = adapt_large_conversion,
	[ROLE_t_event_cb] = adapt_event,
	[ROLE_t_event_free_cb] = adapt_event_free,
	[ROLE_t_event_dropped_cb] = adapt_dropped,
};

// A closure is never freed, since an object may outlive its handle. So there is only one for each function and role.
struct closure {
	struct muster_closure head;
	enum role role;
	intptr_t function;
	struct closure *next;
};

static intptr_t prepare(const struct muster_closure *head) {
	const struct closure *closure = (const struct closure *)head;
	function = closure->function;
	return W(adapters[closure->role]);
}

void *muster_adapt(enum role role, void *callback) {
	static struct closure *buckets[256];
	if (!is_real((void *)(W(callback) & ~FORTRAN_CALLBACK))) {
		return NULL;
	}
	struct closure **bucket = &buckets[(uintptr_t)callback / 16 % 256], *closure = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
	while (closure != NULL && (closure->function != W(callback) || closure->role != role)) {
		closure = closure->next;
	}
	if (closure == NULL) {
		closure = muster_allocate_array(1, sizeof *closure);
		*closure = (struct closure){{prepare}, role, W(callback), NULL};
		while (!__atomic_compare_exchange_n(bucket, &closure->next, closure, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
		}
	}
	return (void *)(W(closure) | MUSTER_CLOSURE);
}
