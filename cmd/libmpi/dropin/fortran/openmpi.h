// Open MPI's handles and sentinels in Fortran.

#define TO_FORTRAN(kind, handle) PMPI_##kind##_c2f(handle)
#define FROM_FORTRAN(kind, handle) PMPI_##kind##_f2c(handle)

SENTINEL fint mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_errcodes_ignore_;
SENTINEL fint mpi_fortran_unweighted_, mpi_fortran_weights_empty_;
SENTINEL char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;
SENTINEL MPI_Status mpi_fortran_status_ignore_, mpi_fortran_statuses_ignore_;

#define IS_BOTTOM(address) ((address) == &mpi_fortran_bottom_)
#define IS_IN_PLACE(address) ((address) == &mpi_fortran_in_place_)
#define IS_BUFFER_AUTOMATIC(address) false
#define IS_ERRCODES_IGNORE(address) ((address) == &mpi_fortran_errcodes_ignore_)
#define IS_UNWEIGHTED(address) ((address) == &mpi_fortran_unweighted_)
#define IS_WEIGHTS_EMPTY(address) ((address) == &mpi_fortran_weights_empty_)
#define IS_ARGV_NULL(address) ((address) == &mpi_fortran_argv_null_)
#define IS_ARGVS_NULL(address) ((address) == &mpi_fortran_argvs_null_)
#define FORTRAN_BUFFER_AUTOMATIC MPI_BUFFER_AUTOMATIC

#define STATUS_IGNORE mpi_fortran_status_ignore_
#define STATUSES_IGNORE mpi_fortran_statuses_ignore_
#define F08_STATUS_IGNORE STATUS_IGNORE
#define F08_STATUSES_IGNORE STATUSES_IGNORE

INLINE bool is_status_ignore(const void *address) { return address == &STATUS_IGNORE || address == &STATUSES_IGNORE; }
