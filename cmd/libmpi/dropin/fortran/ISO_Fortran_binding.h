// As much of a C descriptor as the Fortran procedures read. These are made here from gfortran's, so no compiler's header is needed.
#pragma once

#include <stddef.h>

#define CFI_MAX_RANK 15
#define CFI_type_kind_shift // Only gfortran's header has this.

typedef ptrdiff_t CFI_index_t;

typedef struct {
	void *base_addr;
	size_t elem_len;
	int rank;
	struct {
		CFI_index_t extent, sm;
	} dim[CFI_MAX_RANK];
} CFI_cdesc_t;
