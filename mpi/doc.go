// Package mpi is MPI 5.0 for Go.
//
// A program is started several times over, by mpirun or by its own call of [Launch]. Each copy is a rank, and they talk
// through a communicator:
//
//	func main() {
//		err := mpi.Run(func(world *mpi.Comm) error {
//			if world.Rank() == 0 {
//				return mpi.Send(world, []float64{1, 2, 3}, 1, 0)
//			}
//			buf := make([]float64, 3)
//			_, err := mpi.Recv(world, buf, 0, 0)
//			return err
//		})
//		if err != nil {
//			log.Fatal(err)
//		}
//	}
//
// Names and the order of arguments are the standard's. Counts and types come from the slice, whose elements may be
// of any type without pointers. Calls with a buffer are generic functions; the others are methods.
//
// The examples here start their ranks with mpitest.RunMain, so that go test can run them. A program passes the same
// function to [Run], and is started with mpirun -n 2 ./program.
//
// # Messages
//
// [Send] and [Recv] move a slice, [SendValue] one element, and [SendEncoded] a string, a map or anything else that has
// pointers. [RecvAppend] takes a message of unknown length. A large send waits for its receive, so two ranks that
// swap messages use [Sendrecv] or [Isend].
//
// # Buffers and requests
//
// A nonblocking call, such as [Irecv], returns a [Request] and owns its buffer until the request completes.
// Messages advance in the background while the program computes. A call that ends in Init, such as [RecvInit], returns
// a [Persistent] operation, which is started many times.
//
// # Collectives
//
// All ranks of a communicator make a collective call, such as [Bcast], [Gather] or [Allreduce], in the same order.
// One slice given as both buffers means in place. The forms that end in v take [Parts] of different sizes, and those
// that end in Append find the sizes themselves. A reduction takes an [Op]: mpi.Sum, or one from [NewOp]. The forms that
// end in Encoded, such as [GatherEncoded] and [ReduceEncoded], take any value.
//
// # Datatypes
//
// A [Datatype] and the option [As] move part of a slice, such as a column of a matrix. A struct or an array needs none.
//
// # Communicators
//
// [Comm.Split] divides the ranks, [Comm.CartCreate] arranges them in a grid, and [Comm.Dup] keeps a library's messages
// apart from the program's. [Comm.Spawn] adds ranks, and [Comm.Shrink] drops those that have died.
//
// # Errors
//
// Errors are returned, and a call that returns a Request reports through it. Each is an [*Error] that names the
// rank, the call and the cause; errors.Is(err, [ErrTruncate]) asks for its class.
//
// # Goroutines
//
// Every call is safe from any goroutine. Messages that one goroutine sends to one rank do not overtake each other.
// [Comm.WithContext] makes blocking calls end with a context, and [Request.Done] serves a select.
//
// # Other packages
//
// Package pool deals out tasks, rma is one-sided communication, mpiio is parallel file I/O, checkpoint saves and restores
// a job's state, and mpitest runs ranks under go test.
package mpi
