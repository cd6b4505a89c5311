! The module mpi_f08: large counts, callbacks, statuses and the default sizes.
module f08_callbacks
  use mpi_f08
  use, intrinsic :: iso_c_binding
  implicit none
  ! With an INTEGER of eight bytes, the generic names are the forms that take what C's int holds.
  integer(MPI_COUNT_KIND), parameter :: large = 2_MPI_COUNT_KIND**merge(30, 33, kind(0) == MPI_COUNT_KIND)
  integer :: handled = MPI_SUCCESS
  integer(MPI_ADDRESS_KIND) :: deleted = 0
contains
  subroutine keep_first(in, inout, n, datatype)
    type(c_ptr), value :: in, inout
    integer(MPI_COUNT_KIND) :: n
    type(MPI_Datatype) :: datatype
    real, pointer :: from(:), to(:)
    call check(datatype == MPI_REAL, "datatype of the operands")
    call c_f_pointer(in, from, [n])
    call c_f_pointer(inout, to, [n])
    to = from
  end subroutine

  subroutine note_error(comm, code)
    type(MPI_Comm) :: comm
    integer :: code
    call check(comm == MPI_COMM_WORLD, "communicator of the error")
    handled = code
  end subroutine

  subroutine note_deletion(datatype, key, value, state, ierror)
    type(MPI_Datatype) :: datatype
    integer :: key, ierror
    integer(MPI_ADDRESS_KIND) :: value, state
    deleted = deleted + value + state
    ierror = MPI_SUCCESS
  end subroutine

  subroutine query(state, status, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    type(MPI_Status) :: status
    integer :: ierror
    status%MPI_TAG = int(state)
    call MPI_Status_set_elements(status, MPI_BYTE, large, ierror)
  end subroutine

  subroutine release(state, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: ierror
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    logical :: complete
    integer :: ierror
    ierror = MPI_SUCCESS
  end subroutine
end module

subroutine test_f08()
  use f08_callbacks
  implicit none
  type(MPI_Datatype) :: huge_type, copy
  type(MPI_Errhandler) :: handler
  type(MPI_Request) :: request
  type(MPI_Status) :: status
  type(MPI_Op) :: op
  type(c_ptr) :: detached
  integer(MPI_COUNT_KIND) :: n
  integer(MPI_ADDRESS_KIND) :: state, automatic
  integer :: rank, key, ierror, size, pair(2)
  real :: x(2)
  complex :: z
  logical :: flag

  call MPI_Comm_rank(comm=MPI_COMM_WORLD, rank=rank)
  call MPI_Op_create_c(keep_first, .false., op)
  call MPI_Allreduce([1.0, 2.0] + rank, x, 2_MPI_COUNT_KIND, MPI_REAL, op, MPI_COMM_WORLD)
  call check(all(x == [1, 2]), "operation with a large count")
  call MPI_Allreduce(cmplx(rank, 1), z, 1, MPI_COMPLEX, MPI_SUM, MPI_COMM_WORLD)
  call check(z == (3, 3), "default COMPLEX")
  call MPI_Allreduce([-abs(rank - 1), rank], pair, 1, MPI_2INTEGER, MPI_MAXLOC, MPI_COMM_WORLD)
  call check(all(pair == [0, 1]), "pair of default INTEGERs")
  call MPI_Allreduce(rank > 0, flag, 1, MPI_LOGICAL, MPI_LXOR, MPI_COMM_WORLD)
  call check(.not. flag, "default LOGICAL")

  call MPI_Type_contiguous(large, MPI_BYTE, huge_type)
  call MPI_Type_size(huge_type, n)
  call check(n == large, "size of a large type")
  call MPI_Type_create_keyval(MPI_TYPE_DUP_FN, note_deletion, key, 1_MPI_ADDRESS_KIND)
  call MPI_Type_set_attr(huge_type, key, large)
  call MPI_Type_dup(huge_type, copy)
  call MPI_Type_free(copy)
  call check(deleted == large + 1 .and. copy == MPI_DATATYPE_NULL .and. huge_type /= copy, "attribute of a datatype")

  state = 9
  call MPI_Grequest_start(query, release, cancel, state, request)
  call MPI_Grequest_complete(request)
  call MPI_Wait(request, status)
  call MPI_Get_count(status, MPI_BYTE, n)
  call check(status%MPI_TAG == 9 .and. n == large, "generalized request")

  call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0)
  call MPI_Bsend("four", 4, MPI_CHARACTER, MPI_PROC_NULL, 0, MPI_COMM_WORLD)
  call MPI_Buffer_detach(detached, size)
  automatic = loc(MPI_BUFFER_AUTOMATIC)
  call check(transfer(detached, automatic) == automatic, "automatic buffer")

  call MPI_Comm_create_errhandler(note_error, handler)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler)
  call MPI_Send(x, 1, MPI_REAL, 0, -5, MPI_COMM_WORLD, ierror)
  call check(ierror == MPI_ERR_TAG .and. handled == MPI_ERR_TAG, "error handler")
end subroutine
