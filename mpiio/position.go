package mpiio

import (
	"github.com/muster-mpi/muster/internal/file"
	"github.com/muster-mpi/muster/internal/trace"
)

// A Position says where in the view an access starts. The zero Position is At(0).
type Position struct {
	pointer file.Pointer
	offset  int
}

// At is an offset in etypes. It moves no pointer.
func At(offset int) Position { return Position{file.Explicit, offset} }

// Own is the rank's own pointer. A call moves it on by what it asks for, even past the end of the file.
func Own() Position { return Position{pointer: file.Own} }

// Shared is the pointer that the ranks of the file share, who must then all have the same view. A call takes its
// stretch of the file in one atomic step, so no two get the same one. In a collective call the ranks follow each
// other in rank order.
func Shared() Position { return Position{pointer: file.Shared} }

// Seek moves the rank's own pointer to an offset in etypes. Whence is [io.SeekStart], [io.SeekCurrent] or [io.SeekEnd].
func (f *File) Seek(offset, whence int) error { return f.inner().Seek("Seek", offset, whence) }

// Position returns the rank's own pointer, in etypes.
func (f *File) Position() (int, error) { return f.inner().Position("Position") }

// SeekShared is Seek for the shared pointer. It is collective.
func (f *File) SeekShared(offset, whence int) (err error) {
	if trace.On() {
		defer trace.Begin("mpiio.SeekShared", nil).End()
	}
	defer f.watch().Stop(&err)
	return f.inner().SeekShared("SeekShared", offset, whence)
}

// PositionShared returns the shared pointer, in etypes. It is not collective.
func (f *File) PositionShared() (int, error) {
	if trace.On() {
		defer trace.Begin("mpiio.PositionShared", nil).End()
	}
	return f.inner().PositionShared("PositionShared")
}
