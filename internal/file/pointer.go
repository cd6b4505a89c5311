package file

import (
	"cmp"
	"io"
	"math"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Seek moves the individual pointer. Whence is one of package io's.
func (f *File) Seek(op string, offset, whence int) error {
	end, err := query(f, op, func() (int, error) { return f.seekEnd(whence) })
	if err != nil {
		return err
	}
	_, err = queryWithLock(f, op, func() (_ int, err error) {
		f.own, err = seekTarget(f.own, end, offset, whence)
		return f.own, err
	})
	return err
}

// seekEnd returns the end of the file in etypes, if the seek is from there.
func (f *File) seekEnd(whence int) (int, error) {
	if err := f.refusesRandomAccess(); err != nil || whence != io.SeekEnd {
		return 0, err
	}
	size, err := f.disk.size()
	return f.view.Load().end(size), err
}

// seekTarget returns current if it fails.
func seekTarget(current, end, offset, whence int) (int, error) {
	from := 0
	switch whence {
	case io.SeekStart:
	case io.SeekCurrent:
		from = current
	case io.SeekEnd:
		from = end
	default:
		return current, errclass.New(errclass.Arg, "a seek is from the start, the current position or the end, and whence is none of them")
	}
	if offset < -from || offset > math.MaxInt-from {
		return current, errclass.New(errclass.Arg, "a seek by %d from position %d leaves the view", offset, from)
	}
	return from + offset, nil
}

// Position returns the individual pointer.
func (f *File) Position(op string) (int, error) {
	return queryWithLock(f, op, func() (int, error) { return f.own, f.refusesRandomAccess() })
}

// SeekShared moves the shared pointer. It is collective.
func (f *File) SeekShared(op string, offset, whence int) error {
	return f.collectively(op, func() error {
		if err := f.agree(op, f.refusesRandomAccess(), offset, whence); err != nil {
			return err
		}
		return f.atRoot(op, func() error {
			end, endErr := f.seekEnd(whence)
			target, err := seekTarget(int(f.shared.Load()), end, offset, whence)
			if err = cmp.Or(endErr, err); err == nil {
				f.shared.Store(int64(target))
			}
			return err
		})
	})
}

// PositionShared returns the shared pointer.
func (f *File) PositionShared(op string) (int, error) {
	if err := f.enter(); err != nil {
		return 0, f.wrap(op, err)
	}
	position, pending := f.advanceSharedLocked(op, 0)
	f.engine.Unlock()
	if pending == nil {
		return position, nil
	}
	position, err := pending.wait()
	return position, f.wrap(op, err)
}

// advanceSharedLocked adds to the shared pointer and returns its old value, or else the call to rank 0 that will.
// Such calls reach rank 0 in order.
func (f *File) advanceSharedLocked(op string, etypes int) (int, *serverCall) {
	if f.shared != nil {
		return int(f.shared.Add(int64(etypes))) - etypes, nil
	}
	return 0, f.callServerLocked(op, serverRequest{command: advance, etypes: etypes})
}

// moveShared has rank 0 change the shared pointer, and gives every rank its old value. Rank 0 must know that all
// have entered the call.
func (f *File) moveShared(op string, change func(old int64) int64) (old int, err error) {
	for done := !f.isRoot(); !done; {
		seen := f.shared.Load()
		old, done = int(seen), f.shared.CompareAndSwap(seen, change(seen))
	}
	err = comm.Bcast(f.comm, op, rootRank, &old)
	return old, err
}

// advanceInOrder takes etypes from the shared pointer for each rank in turn, and returns where this rank's start.
func (f *File) advanceInOrder(op string, etypes int) (int, error) {
	all, err := comm.Allgather(f.comm, op, etypes)
	if err != nil {
		return 0, err
	}
	before, total := 0, 0
	for rank, n := range all {
		if rank == f.comm.Rank() {
			before = total
		}
		total += n
	}
	start, err := f.moveShared(op, func(old int64) int64 { return old + int64(total) })
	return start + before, err
}
