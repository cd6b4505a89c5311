package mpiio

import (
	"context"
	"maps"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/file"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/trace"
	"github.com/muster-mpi/muster/mpi"
)

// A File is one rank's handle on a file that the ranks of a communicator opened together.
type File struct {
	file *file.File
	ctx  context.Context // nil if no context can end the calls
}

func (f *File) inner() *file.File {
	if f == nil {
		return nil
	}
	return f.file
}

// WithContext returns the same file, whose blocking calls and requests end with ctx's error. Their buffers are then
// free. A collective call cannot be withdrawn, so it revokes the file: the collective calls of every rank, and access
// in atomic mode, fail with mpi.ErrRevoked, and Close waits for no other rank. Part of the data may have been written.
//
// An independent access waits only for the file system, which cannot be interrupted. It does not start once ctx has
// ended, and the file stays usable. Open takes the context of its communicator, and does not pass it on to the file.
func (f *File) WithContext(ctx context.Context) *File {
	if ctx != nil && ctx.Done() == nil {
		ctx = nil
	}
	return &File{f.inner(), ctx}
}

// watch begins a collective call.
func (f *File) watch() *request.Watch {
	if f == nil {
		return nil
	}
	return f.file.Watch(f.ctx)
}

// A Mode says how to open a file: exactly one of ReadOnly, WriteOnly and ReadWrite, joined by | with any others.
type Mode int

// The modes. The values are those of the standard ABI.
const (
	ReadOnly      = Mode(file.ReadOnly)      // writes fail
	WriteOnly     = Mode(file.WriteOnly)     // reads fail
	ReadWrite     = Mode(file.ReadWrite)     // both are allowed
	Create        = Mode(file.Create)        // make the file if there is none; an existing one keeps its contents
	Excl          = Mode(file.Excl)          // with Create, fail if the file exists
	Append        = Mode(file.Append)        // start both pointers at the end of the file
	DeleteOnClose = Mode(file.DeleteOnClose) // Close removes the file
	Sequential    = Mode(file.Sequential)    // allow access only at the shared pointer
	UniqueOpen    = Mode(file.UniqueOpen)    // promise that nobody else has the file open
)

// An Option changes a call of [Open], [Delete] or [File.SetView]. The zero Option changes nothing.
type Option struct{ hints mpi.Info }

// Hints passes hints, which must be the same on every rank. These have a meaning:
//
//	cb_buffer_size        bytes of the file that an aggregator handles at a time
//	cb_nodes              the number of aggregators
//	collective_buffering  "true" or "false": whether collective access goes through aggregators
//	file_perm             the permissions of a new file, in octal
func Hints(hints mpi.Info) Option { return Option{hints} }

func hintsOf(opts []Option) info.Info {
	hints := info.Info{}
	for _, opt := range opts {
		maps.Copy(hints, opt.hints)
	}
	return hints
}

// Open opens a file on every rank of c, or fails on all. It is collective. The name must lead to the same file on
// every rank.
func Open(c *mpi.Comm, name string, mode Mode, opts ...Option) (_ *File, err error) {
	if trace.On() {
		defer trace.Begin("mpiio.Open", c).End()
	}
	defer (*comm.Comm)(c).Watch().Stop(&err)
	f, err := file.Open("Open", file.Kernel{}, (*comm.Comm)(c), name, file.Mode(mode), hintsOf(opts), nil)
	if err != nil {
		return nil, err
	}
	return &File{file: f}, nil
}

// Delete removes a file. One rank calls it.
func Delete(name string, opts ...Option) error {
	return file.Delete("Delete", file.Kernel{}, name, hintsOf(opts))
}

// Close waits for the file's requests, syncs it and closes it. It is collective, and closes the file even if it fails.
func (f *File) Close() (err error) {
	if trace.On() {
		defer trace.Begin("mpiio.Close", nil).End()
	}
	defer f.watch().Stop(&err)
	return f.inner().Close("Close")
}

// Sync waits for the file's requests and puts what has been written on the storage device. It is collective.
// Like Close, it also returns the failure of a request that was freed.
func (f *File) Sync() (err error) {
	if trace.On() {
		defer trace.Begin("mpiio.Sync", nil).End()
	}
	defer f.watch().Stop(&err)
	return f.inner().Sync("Sync")
}

// Size returns the length of the file in bytes.
func (f *File) Size() (int, error) { return f.inner().Size("Size") }

// SetSize cuts the file short or extends it with zeros. It is collective, and moves no pointer.
func (f *File) SetSize(size int) (err error) {
	if trace.On() {
		defer trace.Begin("mpiio.SetSize", nil).End()
	}
	defer f.watch().Stop(&err)
	return f.inner().SetSize("SetSize", size)
}

// Preallocate reserves storage for the first size bytes, and extends a shorter file. It is collective.
func (f *File) Preallocate(size int) (err error) {
	if trace.On() {
		defer trace.Begin("mpiio.Preallocate", nil).End()
	}
	defer f.watch().Stop(&err)
	return f.inner().Preallocate("Preallocate", size)
}

// Mode returns the mode that the file was opened with.
func (f *File) Mode() (Mode, error) {
	mode, err := f.inner().Mode("Mode")
	return Mode(mode), err
}

// Group returns the ranks that opened the file.
func (f *File) Group() (*mpi.Group, error) {
	group, err := f.inner().Group("Group")
	return (*mpi.Group)(group), err
}

// SetInfo changes the hints that are named; see [Hints]. It is collective.
func (f *File) SetInfo(hints mpi.Info) (err error) {
	defer f.watch().Stop(&err)
	return f.inner().SetInfo("SetInfo", info.Info(hints))
}

// Info returns a copy of the hints in force, with the defaults.
func (f *File) Info() (mpi.Info, error) {
	hints, err := f.inner().Info("Info")
	return mpi.Info(hints), err
}

// SetAtomicity turns atomic mode on or off. In it, the accesses of all ranks happen as if one after another, so that
// nobody sees part of a write. It is collective.
func (f *File) SetAtomicity(on bool) (err error) {
	if trace.On() {
		defer trace.Begin("mpiio.SetAtomicity", nil).End()
	}
	defer f.watch().Stop(&err)
	return f.inner().SetAtomicity("SetAtomicity", on)
}

// Atomicity reports whether atomic mode is on.
func (f *File) Atomicity() (bool, error) { return f.inner().Atomicity("Atomicity") }
