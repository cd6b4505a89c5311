! Handles, attributes and statuses that pass between Fortran and mixed.c, and profilers in both languages.
subroutine test_mixed()
  use mpi_f08
  use, intrinsic :: iso_c_binding
  implicit none
  interface
    ! Returns a duplicate of comm, whose attribute is one more than comm's, and has sent itself a message with tag 3.
    integer(c_int) function duplicate_in_c(comm, key, request, ignore) bind(C)
      import
      integer(c_int), value :: comm, key
      integer(c_int) :: request
      type(MPI_Status) :: ignore
    end function
  end interface
  type(MPI_Comm) :: comm
  type(MPI_Request) :: request
  type(MPI_Status) :: status
  integer(MPI_ADDRESS_KIND) :: value
  integer(c_int) :: made
  integer :: key, rank
  real(c_double) :: x
  logical :: found

  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 41_MPI_ADDRESS_KIND)
  comm%MPI_VAL = duplicate_in_c(int(MPI_COMM_WORLD%MPI_VAL, c_int), int(key, c_int), made, MPI_STATUS_IGNORE)
  call MPI_Comm_get_attr(comm, key, value, found)
  call check(found .and. value == 42, "attribute from C")
  call MPI_Comm_rank(comm, rank)
  call MPI_Recv(x, 1, MPI_DOUBLE, rank, MPI_ANY_TAG, comm, status)
  request%MPI_VAL = made
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call check(x == 0.5 .and. status%MPI_TAG == 3 .and. request == MPI_REQUEST_NULL, "message from C")
  call MPI_Comm_free(comm)
end subroutine

module profile
  use, intrinsic :: iso_c_binding
  integer(c_int), bind(C) :: allgathers_in_c = 0
  integer :: scans = 0, iscans = 0, exscans = 0, barriers = 0
end module

subroutine MPI_Scan(sendbuf, recvbuf, count, datatype, op, comm, ierror)
  use profile
  integer :: sendbuf(*), recvbuf(*), count, datatype, op, comm, ierror
  scans = scans + 1
  call PMPI_Scan(sendbuf, recvbuf, count, datatype, op, comm, ierror)
end subroutine

subroutine MPI_Exscan_f08ts(sendbuf, recvbuf, count, datatype, op, comm, ierror)
  use mpi_f08, only: MPI_Datatype, MPI_Op, MPI_Comm, PMPI_Exscan
  use profile
  type(*), intent(in) :: sendbuf(..)
  type(*) :: recvbuf(..)
  integer, intent(in) :: count
  type(MPI_Datatype), intent(in) :: datatype
  type(MPI_Op), intent(in) :: op
  type(MPI_Comm), intent(in) :: comm
  integer, optional, intent(out) :: ierror
  exscans = exscans + size(sendbuf)
  call PMPI_Exscan(sendbuf, recvbuf, count, datatype, op, comm, ierror)
end subroutine

subroutine MPI_Iscan_f08ts(sendbuf, recvbuf, count, datatype, op, comm, request, ierror)
  use mpi_f08, only: MPI_Datatype, MPI_Op, MPI_Comm, MPI_Request, PMPI_Iscan
  use profile
  type(*), asynchronous :: sendbuf(..), recvbuf(..)
  integer :: count
  type(MPI_Datatype) :: datatype
  type(MPI_Op) :: op
  type(MPI_Comm) :: comm
  type(MPI_Request) :: request
  integer, optional :: ierror
  iscans = iscans + size(recvbuf)
  call PMPI_Iscan(sendbuf, recvbuf, count, datatype, op, comm, request, ierror)
end subroutine

subroutine MPI_Barrier_f08(comm, ierror)
  use mpi_f08, only: MPI_Comm, PMPI_Barrier
  use profile
  type(MPI_Comm), intent(in) :: comm
  integer, optional, intent(out) :: ierror
  barriers = barriers + 1
  call PMPI_Barrier(comm, ierror)
end subroutine
