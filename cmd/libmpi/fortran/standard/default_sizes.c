// Tells the C library about a compiler whose default types are not gfortran's. That is done when this library is loaded,
// since it may be C that starts MPI.

#include "binding.h"

#define TEXT(size) #size
#define SET_SIZE(info, type, size) PMPI_Info_set(info, "mpi_" type "_size", TEXT(size))

__attribute__((constructor)) static void describe_compiler(void) {
	if (INTEGER_SIZE != 4 || REAL_SIZE != 4 || DOUBLE_PRECISION_SIZE != 8) {
		MPI_Info info;
		PMPI_Info_create(&info);
		SET_SIZE(info, "logical", LOGICAL_SIZE);
		SET_SIZE(info, "integer", INTEGER_SIZE);
		SET_SIZE(info, "real", REAL_SIZE);
		SET_SIZE(info, "double_precision", DOUBLE_PRECISION_SIZE);
		PMPI_Abi_set_fortran_info(info);
		PMPI_Info_free(&info);
	}
	if (LOGICAL_TRUE != 1 || LOGICAL_FALSE != 0) {
		PMPI_Abi_set_fortran_booleans(LOGICAL_SIZE, &(fint){LOGICAL_TRUE}, &(fint){LOGICAL_FALSE});
	}
}
