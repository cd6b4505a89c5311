! The same calls in each of the three interfaces, for a peer's own mpifort. Two ranks run it.
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define FIELD(status, name) status(name)
#define CALLBACK(interface, name) external :: name

subroutine with_header()
  implicit none
  include 'mpif.h'
#include "interfaces.inc"
end subroutine

subroutine with_module()
  use mpi
  implicit none
#include "interfaces.inc"
end subroutine

#undef HANDLE
#undef STATUS
#undef FIELD
#undef CALLBACK
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#define FIELD(status, name) status%name
#define CALLBACK(interface, name) procedure(interface) :: name

subroutine with_f08()
  use mpi_f08
  implicit none
#include "interfaces.inc"
  call MPI_Sizeof(1d0, n)
  call check(n == 8, "sizeof")
  a = 0
  call MPI_Sendrecv([1, 2], 2, MPI_INTEGER, rank, 0, a(1:3:2), 2, MPI_INTEGER, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call check(all(a == [1, 0, 2]), "section")
  call keep_any(MPI_COMM_WORLD, 32)
  call keep_any(MPI_STATUS_IGNORE, storage_size(MPI_STATUS_IGNORE))
contains
  subroutine keep_any(given, bits)
    class(*), intent(in) :: given
    integer, intent(in) :: bits
    class(*), allocatable :: kept
    allocate (kept, source=given)
    call check(storage_size(kept) == bits .and. same_type_as(kept, given), "a value as class(*)")
  end subroutine
end subroutine

program main
  use mpi
  character(len=MPI_MAX_LIBRARY_VERSION_STRING) :: version
  call MPI_Init(ierr)
  call with_header()
  call with_module()
  call with_f08()
  call read_long_hint()
  call MPI_Get_library_version(version, n, ierr)
  print '(a)', version(1:6)
  call MPI_Finalize(ierr)
end program

! The value is longer than Open MPI's limit, as the command line in MPI_INFO_ENV may be.
subroutine read_long_hint()
  use mpi
  character(len=1000) :: value
  logical :: found
  call MPI_Info_create(info, ierr)
  call MPI_Info_set(info, "key", repeat("v", 1000), ierr)
  call MPI_Info_get(info, "key", 1000, value, found, ierr)
  call check(found .and. value == repeat("v", 1000), "a long hint")
  call MPI_Info_free(info, ierr)
end subroutine

subroutine check(holds, what)
  logical :: holds
  character(len=*) :: what
  if (.not. holds) error stop what
end subroutine

subroutine multiply(in, inout, n, datatype)
  use mpi
  integer :: in(n), inout(n), datatype
  call check(datatype == MPI_INTEGER, "the operation's datatype")
  inout = in * inout
end subroutine

subroutine add_one(comm, keyval, state, in, out, keep, ierr)
  use mpi
  integer :: comm
  integer(MPI_ADDRESS_KIND) :: state, in, out
  logical :: keep
  keep = comm == MPI_COMM_WORLD
  out = in + 1
  ierr = MPI_SUCCESS
end subroutine

subroutine on_error(comm, code)
  use mpi
  integer :: comm, code
  call check(comm == MPI_COMM_SELF .and. code == MPI_ERR_ROOT, "the handler's arguments")
end subroutine
