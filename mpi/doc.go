// Package mpi is MPI 5.0 for Go.
//
// A program is started several times over by mpirun. Each copy is a rank, and they talk through a communicator:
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
// # Buffers and requests
//
// A nonblocking call returns a [Request] and owns its buffer until the request completes. Messages advance in the
// background while the program computes.
//
// # Errors
//
// Errors are returned, and a call that returns a Request reports through it. Each is an [*Error] that names the
// rank, the call and the cause; errors.Is(err, [ErrTruncate]) asks for its class.
//
// # Goroutines
//
// Every call is safe from any goroutine. Messages that one goroutine sends to one rank do not overtake each other.
//
// Package mpitest runs ranks under go test.
package mpi
