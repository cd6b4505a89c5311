// The rest of Open MPI's modules. This follows the generated procedures.

// The operators are in one module in Open MPI 4, and in another in 5.
#define COMPARISONS(kind) \
	ALIAS(__mpi_f08_types_MOD_ompi_##kind##_op_eq, equal); \
	ALIAS(__mpi_f08_types_MOD_ompi_##kind##_op_ne, unequal); \
	ALIAS(__mpi_types_MOD_ompi_##kind##_op_eq, equal); \
	ALIAS(__mpi_types_MOD_ompi_##kind##_op_ne, unequal)

// Before Open MPI 4.1, the predefined handles of mpi_f08 were variables.
#define HANDLE_CONSTANT(name, short_name, value) EXPORT const fint __mpi_f08_types_MOD_##name = value, ompi_f08_##short_name = value

ALIAS(mpi_f_sync_reg_f08_, do_nothing);
ALIAS(pmpi_f_sync_reg_f08_, do_nothing);
