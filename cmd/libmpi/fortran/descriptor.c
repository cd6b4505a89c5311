// The procedures that only look at a descriptor.

#include "section.h"

EXPORT void mpi_sizeof_(void *x, fint *size, fint *ierror) {
	*size = (fint)FROM_NATIVE(x)->elem_len;
	if (ierror != NULL) {
		*ierror = MPI_SUCCESS;
	}
}

ALIAS(pmpi_sizeof_, mpi_sizeof_);

// It serves only to keep the compiler from knowing what happens to buf.
EXPORT void mpi_f_sync_reg_(void *buf) { (void)buf; }
ALIAS(pmpi_f_sync_reg_, mpi_f_sync_reg_);

#ifdef CFI_type_kind_shift
void *muster_to_gfortran(const CFI_cdesc_t *array, struct gfortran_descriptor *to) {
	// Strides count spans. The types have the same numbers, except that derived types and characters change places.
	int type = array->type & CFI_type_mask;
	type = type == CFI_type_struct ? CFI_type_Character : type == CFI_type_Character ? CFI_type_struct : type;
	*to = (struct gfortran_descriptor){
		.base = array->base_addr, .element_size = array->elem_len, .rank = array->rank, .type = (signed char)type, .span = array->elem_len};
	for (int d = 0; d < array->rank; d++) {
		if (to->span == 0 || array->dim[d].sm % to->span != 0) {
			to->span = 1;
		}
	}
	for (int d = 0; d < array->rank; d++) {
		to->dimensions[d].stride = array->dim[d].sm / to->span;
		to->dimensions[d].lower = 1;
		to->dimensions[d].upper = array->dim[d].extent;
		to->offset -= to->dimensions[d].stride;
	}
	return to;
}
#endif
