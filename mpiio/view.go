package mpiio

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/file"
	"github.com/muster-mpi/muster/internal/trace"
	"github.com/muster-mpi/muster/mpi"
)

// DisplacementCurrent, as the displacement of a view of a [Sequential] file, starts it at the shared pointer.
const DisplacementCurrent = file.DisplacementCurrent

// SetView sets what this rank sees of the file: the data of filetype, repeated without end from byte disp on. Offsets
// then count etypes, every access must be a whole number of them, and both pointers return to zero.
//
// It is collective. The representation and the size of the etype must be the same on every rank. The displacements
// of both types must not be negative or decrease, and they may overlap only in a file that is read-only.
func (f *File) SetView(disp int, etype, filetype *mpi.Datatype, rep Representation, opts ...Option) (err error) {
	if trace.On() {
		defer trace.Begin("mpiio.SetView", nil).End()
	}
	defer f.watch().Stop(&err)
	view := file.View{Disp: disp, Etype: (*datatype.Type)(etype), Filetype: (*datatype.Type)(filetype), Representation: rep.inner()}
	return f.inner().SetView("SetView", view, hintsOf(opts), rep.err)
}

// View returns the arguments of the last SetView. A file starts with a view of all its bytes.
func (f *File) View() (disp int, etype, filetype *mpi.Datatype, rep Representation, err error) {
	view, err := f.inner().View("View")
	if view.Representation != file.Native {
		rep.other = view.Representation
	}
	return view.Disp, (*mpi.Datatype)(view.Etype), (*mpi.Datatype)(view.Filetype), rep, err
}

// ByteOffset returns where in the file an offset of the view lies.
func (f *File) ByteOffset(offset int) (int, error) { return f.inner().ByteOffset("ByteOffset", offset) }

// TypeExtent returns the extent of t in the view's representation.
func (f *File) TypeExtent(t *mpi.Datatype) (int, error) {
	return f.inner().TypeExtent("TypeExtent", (*datatype.Type)(t))
}
