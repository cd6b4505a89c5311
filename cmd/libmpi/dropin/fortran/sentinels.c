// The variables that the Fortran library knows by their addresses. The C library has them too, as the peer's has. Every
// part of a program gets the first that the loader finds, which is often the program's own.

#define SENTINEL EXPORT __attribute__((aligned(64)))
#include "binding.h"

MPI_Fint *MPI_F_STATUS_IGNORE = (MPI_Fint *)&STATUS_IGNORE, *MPI_F_STATUSES_IGNORE = (MPI_Fint *)&STATUSES_IGNORE;
MPI_F08_status *MPI_F08_STATUS_IGNORE = &F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE = &F08_STATUSES_IGNORE;
