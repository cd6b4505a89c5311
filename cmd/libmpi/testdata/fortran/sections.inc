! Array sections as buffers. sections.F90 includes this once for each module.
  implicit none
  type particle
    real :: x
    integer :: id
    character :: mark
  end type
  HANDLE(MPI_Comm), parameter :: world = MPI_COMM_WORLD
  HANDLE(MPI_Request) :: requests(2)
  integer :: rank, next, last, i, e

  call MPI_Comm_rank(world, rank, e)
  next = mod(rank + 1, 3)
  last = mod(rank + 2, 3)
  call components()
  call every_count()
  call reductions()
  call blocks()
  call one_sided()
  call partitions()
contains
  subroutine components()
    type(particle), asynchronous, target :: d(5), s(5)
    integer, pointer, asynchronous :: ids(:)
    character(len=4), asynchronous :: words(3)
    type(particle), allocatable, asynchronous :: more(:)
    integer, allocatable :: bounded(:)
    d = particle(-1, -1, "d")
    s = [(particle(10 * rank + i, rank, "s"), i = 1, 5)]
    call MPI_Irecv(d%x, 5, MPI_REAL, last, 0, world, requests(1), e)
    call MPI_Isend(s(5:1:-1)%x, 5, MPI_REAL, next, 0, world, requests(2), e)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
    call check(all(d%x == 10 * last + [5, 4, 3, 2, 1]) .and. all(d%id == -1) .and. all(d%mark == "d"), "components")
    ids => d%id
    call MPI_Irecv(ids, 5, MPI_INTEGER, last, 0, world, requests(1), e)
    call MPI_Send(s%id, 5, MPI_INTEGER, next, 0, world, e)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, e)
    call check(all(d%id == last) .and. all(d%mark == "d"), "pointer to components")
    words = "...."
    call MPI_Irecv(words(::2)(2:3), 4, MPI_CHARACTER, last, 0, world, requests(1), e)
    call MPI_Send("abcd", 4, MPI_CHARACTER, next, 0, world, e)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, e)
    call check(all(words == [".ab.", "....", ".cd."]), "substrings")
    more = s
    call MPI_Allreduce(MPI_IN_PLACE, more%id, 5, MPI_INTEGER, MPI_SUM, world, e)
    call check(all(more%id == 3) .and. all(more%x == s%x), "components of an allocatable in a blocking call")
    if (rank == 0) more%mark = "m"
    call MPI_Ibcast(more(:)%mark, 5, MPI_CHARACTER, 0, world, requests(1), e)
    call MPI_Sendrecv(s([5, 1])%x, 2, MPI_REAL, 0, 0, more(::4)%x, 2, MPI_REAL, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, e)
    call check(all(more%mark == "m"), "components of an allocatable in a nonblocking call")
    call check(more(1)%x == s(5)%x .and. more(5)%x == s(1)%x .and. all(more%id == 3), "vector subscripts")
    allocate (bounded(3:4), source=rank)
    call MPI_Bcast(bounded, 2, MPI_INTEGER, 1, world, e)
    call check(lbound(bounded, 1) == 3 .and. all(bounded == 1), "bounds of an allocatable")
  end subroutine

  ! A section must get what a contiguous array gets, wherever the count ends and whatever gaps the type has.
  subroutine every_count()
    integer, asynchronous :: a(5, 4, 3)
    integer :: want(5, 4, 3), flat(3, 2, 2), source(12), n, k
    HANDLE(MPI_Datatype) :: types(3)
    source = [(i, i = 1, 12)]
    types(1) = MPI_INTEGER
    call MPI_Type_contiguous(2, MPI_INTEGER, types(2), e)
    call MPI_Type_vector(2, 1, 2, MPI_INTEGER, types(3), e)
    do k = 1, 3
      call MPI_Type_commit(types(k), e)
      do n = 0, 12 / k
        a = 0
        flat = 0
        want = 0
        call MPI_Sendrecv(source, n, types(k), 0, 0, flat, n, types(k), 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
        want(2:4, 4:1:-2, ::2) = flat
        call MPI_Irecv(a(2:4, 4:1:-2, ::2), n, types(k), last, 0, world, requests(1), e)
        call MPI_Send(source, n, types(k), next, 0, world, e)
        call MPI_Wait(requests(1), MPI_STATUS_IGNORE, e)
        call check(all(a == want), "section of three dimensions")
      end do
    end do
  end subroutine

  subroutine reductions()
    type(particle), asynchronous :: d(3)
    integer, asynchronous :: a(2, 3)
    logical :: done
    d = particle(rank, rank, "d")
    a = -1
    call MPI_Iallreduce(MPI_IN_PLACE, d%x, 3, MPI_REAL, MPI_SUM, world, requests(1), e)
    call MPI_Ireduce(d%id, a(2, :), 3, MPI_INTEGER, MPI_MAX, 1, world, requests(2), e)
    a(1, :) = 7
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
    call check(all(d%x == 3) .and. all(a(1, :) == 7) .and. all(a(2, :) == merge(2, -1, rank == 1)), "nonblocking reductions")
    call MPI_Allreduce_init(a(1, :), d%id, 3, MPI_INTEGER, MPI_SUM, world, MPI_INFO_NULL, requests(1), e)
    do i = 1, 4
      a(1, :) = i
      call MPI_Start(requests(1), e)
      done = i > 2
      do while (.not. done)
        call MPI_Request_get_status(requests(1), done, MPI_STATUS_IGNORE, e)
      end do
      call check(i > 2 .or. all(d%id == 3 * i), "result before the wait")
      call MPI_Wait(requests(1), MPI_STATUS_IGNORE, e)
      call check(all(d%id == 3 * i), "persistent reduction")
    end do
    call MPI_Request_free(requests(1), e)
    a(1, :) = [1, 2, 3]
    call MPI_Reduce_scatter_block(MPI_IN_PLACE, a(1, :), 1, MPI_INTEGER, MPI_SUM, world, e)
    call check(a(1, 1) == 3 * (rank + 1), "reduce and scatter in place")
  end subroutine

  subroutine blocks()
    integer, asynchronous :: a(2, 6)
    a = 0
    a(1, :3) = 10 * rank + [0, 1, 2]
    call MPI_Ialltoall(a(1, :), 1, MPI_INTEGER, a(2, ::2), 1, MPI_INTEGER, world, requests(1), e)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, e)
    call check(all(a(2, ::2) == rank + [0, 10, 20]) .and. all(a(2, 2::2) == 0), "alltoall")
    call MPI_Iallgatherv(rank, 1, MPI_INTEGER, a(1, :), [1, 1, 1], [5, 3, 1], MPI_INTEGER, world, requests(1), e)
    a(1, ::2) = -1
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, e)
    call check(all(a(1, :) == [-1, 2, -1, 1, -1, 0]), "the gaps between blocks are the program's")
  end subroutine

  subroutine one_sided()
    integer, asynchronous :: memory(3), a(3, 3)
    HANDLE(MPI_Win) :: win
    memory = 100
    a = rank
    call MPI_Win_create(memory, int(sizeof(memory), MPI_ADDRESS_KIND), 1, MPI_INFO_NULL, world, win, e)
    call MPI_Win_fence(0, win, e)
    call MPI_Get_accumulate(a(1, :), 3, MPI_INTEGER, a(2, :), 3, MPI_INTEGER, &
      next, 0_MPI_ADDRESS_KIND, 3, MPI_INTEGER, MPI_SUM, win, e)
    call MPI_Win_fence(0, win, e)
    call check(all(memory == 100 + last) .and. all(a(2, :) == 100) .and. all(a(3, :) == rank), "accumulate")
    call MPI_Win_free(win, e)
  end subroutine

  subroutine partitions()
    integer, asynchronous :: a(2, 4)
    a(1, :) = rank + [1, 2, 3, 4]
    call MPI_Precv_init(a(2, :), 2, 2_MPI_COUNT_KIND, MPI_INTEGER, last, 0, world, MPI_INFO_NULL, requests(1), e)
    call MPI_Psend_init(a(1, :), 4, 1_MPI_COUNT_KIND, MPI_INTEGER, next, 0, world, MPI_INFO_NULL, requests(2), e)
    call MPI_Startall(2, requests, e)
    call MPI_Pready_range(0, 3, requests(2), e)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
    call check(all(a(2, :) == last + [1, 2, 3, 4]), "partitions")
    call MPI_Request_free(requests(1), e)
    call MPI_Request_free(requests(2), e)
  end subroutine
