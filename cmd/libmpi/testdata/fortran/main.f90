! Runs the test that the argument names, on three ranks unless fortran_test.go says otherwise. A test that passes prints nothing.
program main
  use mpi_f08
  implicit none
  character(len=40) :: name
  integer :: provided

  call get_command_argument(1, name)
  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  select case (name)
  case ("header")
    call test_header()
  case ("mpi")
    call test_mpi()
  case ("mpi_f08")
    call test_f08()
  case ("mpi_sections")
    call test_mpi_sections()
  case ("mpi_f08_sections")
    call test_f08_sections()
  case ("mixed")
    call test_mixed()
  case ("profiled")
    call test_profiled()
  case ("spawned")
    call be_spawned()
  case default
    call misuse(name)
  end select
  call MPI_Finalize()
end program

subroutine check(holds, what)
  implicit none
  logical :: holds
  character(len=*) :: what
  if (.not. holds) then
    print '("failed: ", a)', what
    error stop 99
  end if
end subroutine

subroutine misuse(name)
  use mpi_f08
  implicit none
  character(len=*) :: name
  type(MPI_Datatype) :: types(3)
  integer(MPI_ADDRESS_KIND) :: value
  integer :: a(6), rank
  integer, asynchronous :: memory(2)
  type(MPI_Win) :: win
  logical :: found

  a = 0
  types = MPI_INTEGER
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  select case (name)
  case ("bad_rank")
    call MPI_Send(a, 1, MPI_INTEGER, 9, 0, MPI_COMM_WORLD)
  case ("bad_key")
    call MPI_Comm_get_attr(MPI_COMM_WORLD, 12345, value, found)
  case ("bad_communicator")
    call MPI_Alltoallw(a, a, a, types, a, a, a, types, MPI_COMM_NULL)
  case ("short_section")
    call MPI_Bcast(a(::2), 4, MPI_INTEGER, 0, MPI_COMM_WORLD)
  case ("deadlock")
    call MPI_Recv(a(::2), 3, MPI_INTEGER, 1 - rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  case ("conflicting_puts", "separate_puts")
    value = storage_size(memory) / 8 * size(memory)
    call MPI_Win_create(memory, value, storage_size(memory) / 8, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    value = merge(0, rank, name == "conflicting_puts")
    call MPI_Win_fence(0, win)
    call MPI_Put(a(::2), 1, MPI_INTEGER, 0, value, 1, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    call MPI_Win_free(win)
  case default
    call check(.false., "there is no test " // name)
  end select
end subroutine
