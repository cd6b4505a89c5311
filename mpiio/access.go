package mpiio

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/file"
	"github.com/muster-mpi/muster/internal/option"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/trace"
	"github.com/muster-mpi/muster/mpi"
)

// Read fills buf from the file, and returns how many whole elements it read, as [mpi.Count] counts them. A read that
// is cut short by the end of the file returns its count and no error, and leaves the rest of buf as it was.
func Read[T any](f *File, buf []T, at Position, opts ...mpi.Option) (int, error) {
	return do(f, file.Access{Op: "Read"}, buf, at, opts)
}

// Write writes all of buf or fails, and returns how many whole elements it is known to have written.
func Write[T any](f *File, buf []T, at Position, opts ...mpi.Option) (int, error) {
	return do(f, file.Access{Op: "Write", Write: true}, buf, at, opts)
}

// ReadAll is the collective [Read]. Where the ranks' data is interleaved, a few of them read for all in long pieces.
func ReadAll[T any](f *File, buf []T, at Position, opts ...mpi.Option) (int, error) {
	return do(f, file.Access{Op: "ReadAll", Collective: true}, buf, at, opts)
}

// WriteAll is the collective [Write].
func WriteAll[T any](f *File, buf []T, at Position, opts ...mpi.Option) (int, error) {
	return do(f, file.Access{Op: "WriteAll", Write: true, Collective: true}, buf, at, opts)
}

// Iread starts a [Read], which proceeds while the program computes. [mpi.Count] of its status gives the count.
// A rank's independent accesses to a file take effect in the order of the calls. Cancel has no effect on them.
func Iread[T any](f *File, buf []T, at Position, opts ...mpi.Option) mpi.Request {
	return start(f, file.Access{Op: "Iread"}, buf, at, opts)
}

// Iwrite starts a [Write]. If the request is freed and fails, the next Sync or Close of the file returns its error.
func Iwrite[T any](f *File, buf []T, at Position, opts ...mpi.Option) mpi.Request {
	return start(f, file.Access{Op: "Iwrite", Write: true}, buf, at, opts)
}

// IreadAll starts a [ReadAll]. It is also the standard's split collective. It takes effect after the accesses that
// were started before it, but later independent ones do not wait for it.
func IreadAll[T any](f *File, buf []T, at Position, opts ...mpi.Option) mpi.Request {
	return start(f, file.Access{Op: "IreadAll", Collective: true}, buf, at, opts)
}

// IwriteAll starts a [WriteAll], as [IreadAll] starts a read.
func IwriteAll[T any](f *File, buf []T, at Position, opts ...mpi.Option) mpi.Request {
	return start(f, file.Access{Op: "IwriteAll", Write: true, Collective: true}, buf, at, opts)
}

func describe[T any](f *File, a *file.Access, buf []T, at Position, opts []mpi.Option) {
	side := option.Recv
	if a.Write {
		side = option.Send
	}
	a.Pointer, a.Offset = at.pointer, at.offset
	a.Buffer, a.Problem = option.OnlyBuffer(buf, side, opts)
	switch {
	case a.Collective:
		a.Watch = f.watch()
	case f != nil && a.Problem == nil:
		a.Problem = request.ContextErr(f.ctx)
	}
}

func do[T any](f *File, a file.Access, buf []T, at Position, opts []mpi.Option) (int, error) {
	if trace.On() {
		defer trace.Begin("mpiio."+a.Op, nil).End()
	}
	describe(f, &a, buf, at, opts)
	bytes, err := f.inner().Do(&a)
	a.Watch.Stop(&err)
	n, _ := datatype.Of[T]().Count(bytes)
	return n, err
}

func start[T any](f *File, a file.Access, buf []T, at Position, opts []mpi.Option) mpi.Request {
	if trace.On() {
		defer trace.Begin("mpiio."+a.Op, nil).End()
	}
	describe(f, &a, buf, at, opts)
	return mpi.Request(f.inner().Start(&a))
}
