  integer :: rank, trips, i, ierror
  real(8) :: x = 0
  do i = 1, trips
    if (rank == 0) call MPI_Send(x, 1, MPI_REAL8, 1, 0, MPI_COMM_WORLD, ierror)
    call MPI_Recv(x, 1, MPI_REAL8, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
    if (rank == 1) call MPI_Send(x, 1, MPI_REAL8, 0, 0, MPI_COMM_WORLD, ierror)
  end do
