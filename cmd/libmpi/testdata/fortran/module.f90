! The module mpi: strings, arrays of every kind, and sentinels.
subroutine test_mpi()
  use mpi
  use, intrinsic :: iso_c_binding
  implicit none
  integer, parameter :: world = MPI_COMM_WORLD
  integer :: rank, ierr

  call MPI_Comm_rank(world, rank, ierr)
  call strings()
  call many_requests()
  call topologies()
  call addresses()
  call spawn()
contains
  subroutine strings()
    character(len=8) :: value
    integer :: info, n
    logical :: found
    call MPI_Info_create(info, ierr)
    call MPI_Info_set(info, "  key ", " abcdef ", ierr)
    value = "########"
    n = 0
    call MPI_Info_get_string(info, "key", n, value, found, ierr)
    call check(found .and. n == 6 .and. value == "########", "a length of 0 asks for the length")
    n = 3
    call MPI_Info_get_string(info, "key", n, value, found, ierr)
    call check(n == 6 .and. value == "abc", "a short value is padded")
    call MPI_Info_get(info, "other", 8, value, found, ierr)
    call check(.not. found .and. value == "abc", "a missing key leaves the value")
    call MPI_Info_free(info, ierr)
  end subroutine

  subroutine many_requests()
    integer, parameter :: n = 100
    integer :: requests(n), indices(n), statuses(MPI_STATUS_SIZE, n), got(n), i, done
    do i = 1, n
      call MPI_Irecv(got(i), 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, requests(i), ierr)
    end do
    call MPI_Ssend(-n, 1, MPI_INTEGER, 0, n, MPI_COMM_SELF, ierr)
    call MPI_Waitsome(n, requests, done, indices, statuses, ierr)
    call check(done == 1 .and. indices(1) == n .and. statuses(MPI_TAG, 1) == n, "indices start at 1")
    do i = 1, n - 1
      call MPI_Send(-i, 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, ierr)
    end do
    call MPI_Waitall(n, requests, statuses, ierr)
    call MPI_F_sync_reg(got)
    call check(all(got == [(-i, i = 1, n)]) .and. all(requests == MPI_REQUEST_NULL), "requests")
    call check(all(statuses(MPI_TAG, :n - 1) == [(i, i = 1, n - 1)]), "statuses")
  end subroutine

  subroutine topologies()
    integer :: grid, ring, dims(2), coords(2), in, out, request, got(3), width
    logical :: periods(2), weighted
    dims = 0
    call MPI_Dims_create(3, 2, dims, ierr)
    call MPI_Cart_create(world, 2, dims, [.false., .true.], .false., grid, ierr)
    call MPI_Cart_get(grid, 2, dims, periods, coords, ierr)
    call check(all(dims == [3, 1]) .and. all(periods .eqv. [.false., .true.]) .and. all(coords == [rank, 0]), "grid")
    call MPI_Dist_graph_create_adjacent(world, 1, [mod(rank + 2, 3)], MPI_UNWEIGHTED, 1, [mod(rank + 1, 3)], MPI_UNWEIGHTED, &
      MPI_INFO_NULL, .false., ring, ierr)
    call MPI_Dist_graph_neighbors_count(ring, in, out, weighted, ierr)
    call check(in == 1 .and. out == 1 .and. .not. weighted, "unweighted graph")

    ! The arguments for sending are too short, and must not be read.
    got = 10 * rank + [0, 1, 2]
    call MPI_Sizeof(got, width, ierr)
    call MPI_Ialltoallw(MPI_IN_PLACE, [0], [0], [MPI_DATATYPE_NULL], got, [1, 1, 1], [0, 1, 2] * width, spread(MPI_INTEGER, 1, 3), &
      world, request, ierr)
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierr)
    call MPI_F_sync_reg(got)
    call check(all(got == rank + [0, 10, 20]), "alltoallw in place")
  end subroutine

  subroutine addresses()
    integer, volatile :: x
    integer, pointer :: shared(:)
    integer(MPI_ADDRESS_KIND) :: at(1), value
    type(c_ptr) :: base
    integer :: datatype, win
    logical :: found
    x = rank
    call MPI_Get_address(x, at(1), ierr)
    call MPI_Type_create_struct(1, [1], at, [MPI_INTEGER], datatype, ierr)
    call MPI_Type_commit(datatype, ierr)
    call MPI_Bcast(MPI_BOTTOM, 1, datatype, 2, world, ierr)
    call check(x == 2, "MPI_BOTTOM")
    call MPI_Win_allocate(64_MPI_ADDRESS_KIND, 8, MPI_INFO_NULL, world, base, win, ierr)
    call c_f_pointer(base, shared, [1])
    call MPI_Get_address(shared, at(1), ierr)
    call MPI_Win_get_attr(win, MPI_WIN_BASE, value, found, ierr)
    call check(value == at(1), "base of a window")
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, ierr)
    call check(value == 64, "size of a window")
    call MPI_Win_free(win, ierr)
  end subroutine

  subroutine spawn()
    character(len=4096) :: commands(2)
    character(len=8) :: arguments(2, 3)
    integer :: children, codes(2), got(2)
    call get_command_argument(0, commands(1))
    commands(2) = commands(1)
    arguments(1, :) = [character(len=8) :: "spawned", "1", ""]
    arguments(2, :) = [character(len=8) :: "spawned", " 22", ""]
    codes = -1
    call MPI_Comm_spawn_multiple(2, commands, arguments, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, world, children, codes, ierr)
    call MPI_Allgather(rank, 0, MPI_INTEGER, got, 1, MPI_INTEGER, children, ierr)
    call check(all(codes == MPI_SUCCESS) .and. all(got == [1, 22]), "arguments of spawned programs")
    call MPI_Comm_disconnect(children, ierr)
  end subroutine
end subroutine

subroutine be_spawned()
  use mpi
  implicit none
  character(len=2) :: argument
  integer :: parent, number, nothing, ierr
  call get_command_argument(2, argument)
  read (argument, *) number
  call MPI_Comm_get_parent(parent, ierr)
  call MPI_Allgather(number, 1, MPI_INTEGER, nothing, 0, MPI_INTEGER, parent, ierr)
  call MPI_Comm_disconnect(parent, ierr)
end subroutine
