! mpif.h, in fixed form, with the calls that MPI-2 replaced.
      subroutine test_header()
      implicit none
      include 'mpif.h'
      integer rank, ierr, i, n, key, value, op, comm, pair
      integer status(MPI_STATUS_SIZE), requests(2), a(3), displs(2)
      double precision x(2, 2)
      complex z(2, 2)
      logical flag
      character*(MPI_MAX_OBJECT_NAME) name
      external add_state, product

      call MPI_COMM_RANK(MPI_COMM_WORLD, rank, ierr)
      requests(1) = MPI_REQUEST_NULL
      call MPI_IRECV(a, 3, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG,
     &     MPI_COMM_WORLD, requests(2), ierr)
      call MPI_SEND(rank, 1, MPI_INTEGER, mod(rank + 1, 3), 5,
     &     MPI_COMM_WORLD, ierr)
      call MPI_WAITANY(2, requests, i, status, ierr)
      call MPI_GET_COUNT(status, MPI_INTEGER, n, ierr)
      call check(i .eq. 2 .and. n .eq. 1, 'indexes start at 1')
      call check(status(MPI_SOURCE) .eq. a(1), 'source')
      call check(status(MPI_TAG) .eq. 5, 'tag')
      call MPI_WAITANY(2, requests, i, MPI_STATUS_IGNORE, ierr)
      call check(i .eq. MPI_UNDEFINED, 'no active request')

      x = rank
      call MPI_ALLREDUCE(MPI_IN_PLACE, x, 4, MPI_DOUBLE_PRECISION,
     &     MPI_SUM, MPI_COMM_WORLD, ierr)
      call check(all(x .eq. 3), 'in place')
      call MPI_ALLREDUCE(rank .eq. 1, flag, 1, MPI_LOGICAL, MPI_LOR,
     &     MPI_COMM_WORLD, ierr)
      call check(flag, 'logical or')
      call MPI_OP_CREATE(product, .true., op, ierr)
      call MPI_ALLREDUCE(rank + 2, n, 1, MPI_INTEGER, op,
     &     MPI_COMM_WORLD, ierr)
      call check(n .eq. 24, 'user operation')
      call MPI_OP_FREE(op, ierr)
      call check(op .eq. MPI_OP_NULL, 'freed handle')

      call MPI_KEYVAL_CREATE(add_state, MPI_NULL_DELETE_FN, key, -10,
     &     ierr)
      call MPI_ATTR_PUT(MPI_COMM_WORLD, key, 3, ierr)
      call MPI_COMM_DUP(MPI_COMM_WORLD, comm, ierr)
      call MPI_ATTR_GET(comm, key, value, flag, ierr)
      call check(flag .and. value .eq. -7, 'copied attribute')
      call MPI_ATTR_GET(MPI_COMM_WORLD, MPI_TAG_UB, value, flag, ierr)
      call check(flag .and. value .ge. 32767, 'largest tag')
      call MPI_COMM_SET_NAME(comm, ' a b  ', ierr)
      call MPI_COMM_GET_NAME(comm, name, n, ierr)
      call check(name .eq. ' a b' .and. n .eq. 4, 'name')
      call MPI_COMM_FREE(comm, ierr)

      call MPI_SIZEOF(a, n, ierr)
      displs = (/ 0, 2 * n /)
      call MPI_TYPE_HINDEXED(2, (/ 1, 1 /), displs, MPI_INTEGER, pair,
     &     ierr)
      call MPI_TYPE_EXTENT(pair, i, ierr)
      call check(8 * i .eq. 3 * bit_size(i), 'INTEGER displacements')
      call MPI_TYPE_FREE(pair, ierr)
      call MPI_SIZEOF(z, n, ierr)
      call MPI_TYPE_SIZE(MPI_COMPLEX, i, ierr)
      call check(n .eq. i, 'MPI_SIZEOF')
      call check(MPI_WTICK() .gt. 0 .and. MPI_WTICK() .lt. 1, 'tick')
      end

      subroutine add_state(comm, key, state, old, new, flag, ierr)
      integer comm, key, state, old, new, ierr
      logical flag
      new = old + state
      flag = .true.
      ierr = 0
      end

      subroutine product(in, inout, n, datatype)
      include 'mpif.h'
      integer n, in(n), inout(n), datatype
      call check(datatype .eq. MPI_INTEGER, 'datatype of the operands')
      inout = in * inout
      end

! Programs get the header from several modules at once.
      module first_includer
      include 'mpif.h'
      end
      module second_includer
      include 'mpif.h'
      end
      subroutine use_both()
      use first_includer
      use second_includer
      end
