// MPICH's handles and sentinels in Fortran.

#define TO_FORTRAN(kind, handle) ((fint)(intptr_t)(handle))
#define FROM_FORTRAN(kind, handle) ((MPI_##kind)(uintptr_t)(uint32_t)(handle))

// The common blocks of mpif.h and the module mpi.
SENTINEL struct { fint bottom, in_place; MPI_Status status_ignore; } mpipriv1_;
SENTINEL struct { MPI_Status statuses_ignore; fint errcodes_ignore; } mpipriv2_;
SENTINEL struct { char argvs_null, argv_null; } mpiprivc_;
SENTINEL fint mpifcmb5_, mpifcmb9_, mpifcmba_;

// The variables of mpi_f08.
#define F08(name) __mpi_f08_link_constants_MOD_mpi_##name
SENTINEL fint MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE;
SENTINEL MPI_Status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
SENTINEL fint F08(errcodes_ignore), F08(unweighted), F08(weights_empty), F08(buffer_automatic);
SENTINEL char F08(argv_null), F08(argvs_null);

#define IS_EITHER(address, one, other) ((const void *)(address) == &(one) || (const void *)(address) == &(other))
#define IS_BOTTOM(address) IS_EITHER(address, mpipriv1_.bottom, MPIR_F08_MPI_BOTTOM)
#define IS_IN_PLACE(address) IS_EITHER(address, mpipriv1_.in_place, MPIR_F08_MPI_IN_PLACE)
#define IS_BUFFER_AUTOMATIC(address) IS_EITHER(address, mpifcmba_, F08(buffer_automatic))
#define IS_ERRCODES_IGNORE(address) IS_EITHER(address, mpipriv2_.errcodes_ignore, F08(errcodes_ignore))
#define IS_UNWEIGHTED(address) IS_EITHER(address, mpifcmb5_, F08(unweighted))
#define IS_WEIGHTS_EMPTY(address) IS_EITHER(address, mpifcmb9_, F08(weights_empty))
#define IS_ARGV_NULL(address) IS_EITHER(address, mpiprivc_.argv_null, F08(argv_null))
#define IS_ARGVS_NULL(address) IS_EITHER(address, mpiprivc_.argvs_null, F08(argvs_null))
#define FORTRAN_BUFFER_AUTOMATIC (&F08(buffer_automatic))

#define STATUS_IGNORE mpipriv1_.status_ignore
#define STATUSES_IGNORE mpipriv2_.statuses_ignore
#define F08_STATUS_IGNORE MPIR_F08_MPI_STATUS_IGNORE_OBJ
#define F08_STATUSES_IGNORE MPIR_F08_MPI_STATUSES_IGNORE_OBJ

INLINE bool is_status_ignore(const char *address) {
	return IS_EITHER(address, STATUS_IGNORE, STATUSES_IGNORE) || IS_EITHER(address, F08_STATUS_IGNORE, F08_STATUSES_IGNORE);
}
