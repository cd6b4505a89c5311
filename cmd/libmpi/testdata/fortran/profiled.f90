! Calls what mixed.f90 and mixed.c replace.
subroutine test_profiled()
  use profile
  implicit none
  integer, asynchronous :: a(2, 3)
  call through_mpi()
  call through_f08()
  call check(all([scans, iscans, exscans, barriers, int(allgathers_in_c)] == [1, 3, 3, 1, 1]), "each profiler sees its calls once")
contains
  subroutine through_mpi()
    use mpi
    integer :: rank, ierror
    a = 1
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
    call MPI_Scan(a(1, :), a(2, :), 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
    call check(all(a(2, :) == rank + 1), "profiled scan")
  end subroutine

  subroutine through_f08()
    use mpi_f08
    type(MPI_Request) :: request
    integer :: rank
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Exscan(a(1, :), a(2, :), 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    call check(rank == 0 .or. all(a(2, :) == rank), "profiled exscan")
    call MPI_Iscan(a(1, :), a(2, :), 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check(all(a(2, :) == rank + 1), "profiled nonblocking scan")
    call MPI_Barrier(MPI_COMM_WORLD)
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_INTEGER, a, 1, MPI_INTEGER, MPI_COMM_WORLD)
    call PMPI_Allgather(MPI_IN_PLACE, 0, MPI_INTEGER, a, 1, MPI_INTEGER, MPI_COMM_WORLD)
  end subroutine
end subroutine
