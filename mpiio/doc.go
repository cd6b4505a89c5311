// Package mpiio is parallel file I/O: the ranks of a communicator read and write one file.
//
// Each rank sets a view, which is the part of the file that it sees. Here the ranks write alternate blocks:
//
//	f, err := mpiio.Open(world, "array.dat", mpiio.WriteOnly|mpiio.Create)
//	...
//	double := mpi.TypeOf[float64]()
//	tile := double.Contiguous(block).Resized(0, 8*block*world.Size())
//	err = f.SetView(8*block*world.Rank(), double, tile, mpiio.Native)
//	...
//	_, err = mpiio.WriteAll(f, mine, mpiio.At(0))
//	...
//	err = f.Close()
//
// An access starts at a [Position]: an offset, the rank's own pointer, or the pointer that all ranks share. Offsets
// and pointers count the etypes of the view, which are bytes until a view is set.
//
// Errors are those of package mpi: errors.Is(err, mpi.ErrNoSpace). If the file system refuses a collective call at
// one rank, it fails at all with the same cause, such as fs.ErrNotExist. Every call is safe from any goroutine, but the
// collective calls on a file are made one at a time.
package mpiio
