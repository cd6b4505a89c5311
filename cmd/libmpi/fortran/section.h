// Buffers that come as descriptors, and so may be array sections. The standard has a call use a section as if its
// elements lay one after another.
#pragma once

#include "ISO_Fortran_binding.h" // the Fortran compiler's own
#include "binding.h"

// Sections are what one call has made for its buffers.
struct sections {
	MPI_Datatype types[2];
	int type_count;
	struct stage *stages;
};

// Blocks are the parts of a buffer that a call uses. Without displs they follow each other. With types, displs are in
// bytes.
struct blocks {
	int n;
	MPI_Count count;
	struct integers counts, displs;
	fint type;
	const fint *types;
};

// muster_describe replaces the datatype with one that has its elements where the section has them, and returns the count.
MPI_Count muster_describe(struct call *call, struct sections *sections, const CFI_cdesc_t *section, MPI_Count partitions,
	MPI_Count count, fint *type);

// muster_stage returns a contiguous copy of a section. What the operation writes there reaches the section when it completes.
void *muster_stage(struct call *call, struct sections *sections, const CFI_cdesc_t *section, bool written, const struct blocks *blocks);

void muster_end_sections(struct sections *sections, bool started, const fint *request, bool persistent);

// An array that is not allocated has no address, and an assumed-size one has -1 as its last extent.
INLINE bool is_contiguous(const CFI_cdesc_t *array) {
	CFI_index_t size = array->elem_len;
	for (int d = 0; d < array->rank; d++) {
		if (array->dim[d].sm != size && array->dim[d].extent > 1) {
			return array->base_addr == NULL;
		}
		size *= array->dim[d].extent;
	}
	return true;
}

INLINE void end_sections(struct sections *sections, fint code, const fint *request, bool persistent, fint *ierror) {
	if (sections->type_count > 0 || sections->stages != NULL) {
		muster_end_sections(sections, code == MPI_SUCCESS, request, persistent);
	}
	if (ierror != NULL) {
		*ierror = code;
	}
}

// A native descriptor is the one that a procedure without bind(C) takes. gfortran has its own, and flang only C's.
#ifdef CFI_type_kind_shift
struct gfortran_descriptor {
	void *base;
	ptrdiff_t offset;
	size_t element_size;
	int version;
	signed char rank, type;
	short attribute;
	ptrdiff_t span;
	struct {
		ptrdiff_t stride, lower, upper;
	} dimensions[CFI_MAX_RANK];
};

void *muster_to_gfortran(const CFI_cdesc_t *array, struct gfortran_descriptor *to);

// The span is the distance between elements, which is not their size in a pointer to components. For class(*), only the
// span is right.
static inline CFI_cdesc_t *from_native(const struct gfortran_descriptor *array, CFI_cdesc_t *to) {
	to->base_addr = array->base, to->elem_len = array->element_size, to->rank = array->rank;
	if (array->rank > 0 && array->span > 0 && (size_t)array->span < to->elem_len) {
		to->elem_len = array->span;
	}
	for (int d = 0; d < array->rank; d++) {
		to->dim[d].extent = array->dimensions[d].upper - array->dimensions[d].lower + 1;
		to->dim[d].sm = array->dimensions[d].stride * (array->span != 0 ? array->span : (ptrdiff_t)array->element_size);
	}
	return to;
}

// is_plain knows the commonest contiguous buffers. A descriptor of either kind starts with the address.
INLINE bool is_plain(const struct gfortran_descriptor *array) {
	return array->rank == 0 || (array->rank == 1 && array->dimensions[0].stride == 1 && (size_t)array->span == array->element_size);
}

#define TO_NATIVE(array) muster_to_gfortran(array, __builtin_alloca(sizeof(struct gfortran_descriptor)))
#define FROM_NATIVE(array) from_native(array, __builtin_alloca(sizeof(CFI_cdesc_t) + CFI_MAX_RANK * 3 * sizeof(CFI_index_t)))
#else
#define is_plain is_contiguous
#define TO_NATIVE(array) (array)
#define FROM_NATIVE(array) ((CFI_cdesc_t *)(array))
#endif
