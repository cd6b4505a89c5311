! The modules mpi and mpi_f08. gen writes the included files, and their procedures are C.
#include "compiler.h"

! What both modules have, so that a program may use both.
module muster_mpi_shared
  implicit none
#include "constants.inc"
#include "handle_types.inc"
  logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .true., MPI_ASYNC_PROTECTS_NONBLOCKING = .true.

  type, bind(C) :: MPI_Status
    integer :: MPI_SOURCE, MPI_TAG, MPI_ERROR
    integer, private :: internal(MPI_STATUS_SIZE - 3)
  end type

  interface
    subroutine MPI_Sizeof(x, size, ierror)
      type(*), intent(in) :: x(..)
      integer, intent(out) :: size
      integer, optional, intent(out) :: ierror
    end subroutine
    subroutine MPI_F_sync_reg(buf)
      type(*), asynchronous, target :: buf(..)
    end subroutine
  end interface
  procedure(MPI_Sizeof) :: PMPI_Sizeof
  procedure(MPI_F_sync_reg) :: PMPI_F_sync_reg
contains
#include "handle_comparisons.inc"
end module

module mpi
  use muster_mpi_shared
  implicit none
#include "mpi.inc"
end module

module mpi_f08
  use muster_mpi_shared
  implicit none
  type(MPI_Status), bind(C, name="muster_f08_status_ignore"), target :: MPI_STATUS_IGNORE
  type(MPI_Status), bind(C, name="muster_f08_statuses_ignore"), target :: MPI_STATUSES_IGNORE(1)
#include "callbacks.inc"
#include "mpi_f08.inc"
end module
