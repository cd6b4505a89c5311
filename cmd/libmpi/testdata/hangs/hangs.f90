program hangs
  use mpi_f08
  implicit none
  call MPI_Init()
  call exchange()
  call MPI_Finalize()
contains
  subroutine exchange()
    integer :: cell
    call MPI_Recv(cell, 1, MPI_INTEGER, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE) ! receive
  end subroutine
end program
