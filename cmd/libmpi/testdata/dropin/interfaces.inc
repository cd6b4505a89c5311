  CALLBACK(MPI_User_function, multiply)
  CALLBACK(MPI_Comm_copy_attr_function, add_one)
  CALLBACK(MPI_Comm_errhandler_function, on_error)
  HANDLE(MPI_Comm) :: copy
  HANDLE(MPI_Op) :: op
  HANDLE(MPI_Errhandler) :: handler
  HANDLE(MPI_Request) :: requests(2)
  STATUS(status)
  integer :: a(3), b(3), rank, n, key, ierr
  integer(MPI_ADDRESS_KIND) :: value
  character(len=MPI_MAX_OBJECT_NAME) :: name
  logical :: found

  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  a = rank + 2
  call MPI_Op_create(multiply, .true., op, ierr)
  call MPI_Allreduce(MPI_IN_PLACE, a, 3, MPI_INTEGER, op, MPI_COMM_WORLD, ierr)
  call MPI_Op_free(op, ierr)
  call check(all(a == 6) .and. op == MPI_OP_NULL, "reduction")

  requests(1) = MPI_REQUEST_NULL
  call MPI_Irecv(b, 3, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(2), ierr)
  call MPI_Send(a, 2, MPI_INTEGER, 1 - rank, 7, MPI_COMM_WORLD, ierr)
  call MPI_Waitany(2, requests, n, status, ierr)
  call check(n == 2 .and. FIELD(status, MPI_SOURCE) == 1 - rank .and. FIELD(status, MPI_TAG) == 7, "status")
  call MPI_Get_count(status, MPI_INTEGER, n, ierr)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierr)
  call check(n == 2 .and. requests(2) == MPI_REQUEST_NULL, "count")

  value = 41
  call MPI_Comm_create_keyval(add_one, MPI_COMM_NULL_DELETE_FN, key, value, ierr)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, value, ierr)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, ierr)
  call MPI_Comm_get_attr(copy, key, value, found, ierr)
  call check(found .and. value == 42 .and. copy /= MPI_COMM_WORLD, "attribute")
  call MPI_Comm_free(copy, ierr)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_IO, value, found, ierr)
  call check(found .and. value == MPI_ANY_SOURCE, "predefined attribute")

  call MPI_Type_get_name(MPI_DOUBLE_PRECISION, name, n, ierr)
  call check(name == "MPI_DOUBLE_PRECISION", "name")

  call MPI_Comm_create_errhandler(on_error, handler, ierr)
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler, ierr)
  call MPI_Bcast(a, 3, MPI_INTEGER, 5, MPI_COMM_SELF, ierr)
  call check(ierr == MPI_ERR_ROOT, "error")
