// What the generated procedures use beyond section.h, and the procedures that the peers' modules contain. gfortran
// calls a module's procedure __MODULE_MOD_NAME.
#pragma once

#include "callbacks.c" // for the aliases
#include "section.h"

static __attribute__((noinline, unused)) CFI_cdesc_t *from_gfortran(const struct gfortran_descriptor *array, CFI_cdesc_t *to) {
	to->base_addr = array->base, to->elem_len = array->element_size, to->rank = array->rank;
	for (int d = 0; d < array->rank; d++) {
		to->dim[d].extent = array->dimensions[d].upper - array->dimensions[d].lower + 1;
		to->dim[d].sm = array->dimensions[d].stride * (array->span != 0 ? array->span : (ptrdiff_t)array->element_size);
	}
	return to;
}

#define FROM_GFORTRAN(array) from_gfortran(array, __builtin_alloca(sizeof(CFI_cdesc_t)))

static fint equal(const fint *a, const fint *b) { return logical(*a == *b); }
static fint unequal(const fint *a, const fint *b) { return logical(*a != *b); }

#define SIZE_FUNCTION(bytes) \
	static void size_##bytes(const void *x, fint *size, fint *ierror) { \
		(void)x, *size = bytes; \
		end(&(struct call){.code = MPI_SUCCESS}, ierror); \
	}

SIZE_FUNCTION(1)
SIZE_FUNCTION(2)
SIZE_FUNCTION(4)
SIZE_FUNCTION(8)
SIZE_FUNCTION(16)
SIZE_FUNCTION(32)

// A program imports gfortran's table of a type when it passes one of its values as class(*).
struct type_table {
	int hash;
	size_t size;
	const void *parent, *initial;
	void (*copy)(const void *from, void *to);
	const void *finalize, *deallocate;
};

#define TYPE_TABLE(module, type, Type, hash) \
	EXPORT Type __##module##_MOD___def_init_##type; \
	EXPORT void __##module##_MOD___copy_##type(const void *from, void *to) { __builtin_memcpy(to, from, sizeof(Type)); } \
	EXPORT struct type_table __##module##_MOD___vtab_##type = { \
		hash, sizeof(Type), NULL, &__##module##_MOD___def_init_##type, __##module##_MOD___copy_##type, NULL, NULL}

static void do_nothing(void) {}
ALIAS(mpi_f_sync_reg_, do_nothing);
ALIAS(pmpi_f_sync_reg_, do_nothing);

EXPORT fint mpix_query_cuda_support_(void) { return false; }

#define F08_CALLBACK(name) ALIAS(__mpi_f08_callbacks_MOD_##name, name##_)
#define F08_CALLBACKS(prefix) \
	F08_CALLBACK(prefix##_dup_fn); \
	F08_CALLBACK(prefix##_null_copy_fn); \
	F08_CALLBACK(prefix##_null_delete_fn)

F08_CALLBACKS(mpi_comm);
F08_CALLBACKS(mpi_type);
F08_CALLBACKS(mpi_win);
F08_CALLBACK(mpi_conversion_fn_null);
