! The 8-byte round trip between two ranks, from C and from each Fortran interface. They take turns, so that all meet the
! same noise, and the median of each is printed.
program pingpong
  use mpi_f08
  implicit none
  integer, parameter :: turns = 301, trips = 2000
  character(len=7), parameter :: names(4) = [character(len=7) :: "C", "mpif.h", "mpi", "mpi_f08"]
  real(8) :: times(turns, 4), start
  integer :: rank, turn, way

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  do turn = 1, turns
    do way = 1, 4
      start = MPI_Wtime()
      if (way == 1) call from_c(rank, trips)
      if (way == 2) call from_header(rank, trips)
      if (way == 3) call from_mpi(rank, trips)
      if (way == 4) call from_f08(rank, trips)
      times(turn, way) = (MPI_Wtime() - start) / trips
    end do
  end do
  do way = 1, merge(4, 0, rank == 0)
    print '(a, f7.3, " us", f6.2)', names(way), 1d6 * median(times(:, way)), median(times(:, way) / times(:, 1))
  end do
  call MPI_Finalize()
contains
  real(8) function median(x)
    real(8), intent(in) :: x(:)
    integer :: i
    median = minval(x, [(2 * count(x <= x(i)) > size(x), i = 1, size(x))])
  end function
end program

subroutine from_header(rank, trips)
  include "mpif.h"
#include "trips.inc"
end subroutine

subroutine from_mpi(rank, trips)
  use mpi
#include "trips.inc"
end subroutine

subroutine from_f08(rank, trips)
  use mpi_f08
#include "trips.inc"
end subroutine
