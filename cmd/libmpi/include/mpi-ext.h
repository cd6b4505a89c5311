/* Programs written for Open MPI look here for the MPIX_ functions, which mpi.h declares. */
#ifndef MPI_EXT_H
#define MPI_EXT_H

#include "mpi.h"

#define OMPI_HAVE_MPI_EXT_FTMPI 1
#define OMPI_HAVE_MPIX_COMM_ACK_FAILED 1
#define OMPI_HAVE_MPIX_COMM_GET_FAILED 1
#define OMPI_HAVE_MPIX_COMM_ISHRINK 1

#endif
