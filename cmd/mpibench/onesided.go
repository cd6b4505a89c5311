package main

import (
	"unsafe"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/rma"
)

const windowSize = 1 << 20

// openWindow makes the window on first use, in the warm-up round, and opens the one epoch that all accesses share.
func (b *bench) openWindow() (err error) {
	if b.win, err = rma.Allocate[int64](b.world, windowSize/8); err != nil {
		return err
	}
	copy(b.win.Local(), b.words())
	if err := b.world.Barrier(); err != nil {
		return err
	}
	return b.win.LockAll(0)
}

func (b *bench) closeWindow() error {
	if b.win == nil {
		return nil
	}
	if err := b.win.UnlockAll(); err != nil {
		return err
	}
	return b.win.Free()
}

func (b *bench) words() []int64 { return unsafe.Slice((*int64)(unsafe.Pointer(&b.a[0])), windowSize/8) }

// accesses reports whether this rank is the origin. Rank 1 is the target, and waits in the next barrier.
func (b *bench) accesses() (origin bool, err error) {
	if b.win == nil {
		err = b.openWindow()
	}
	return b.rank == 0 && err == nil, err
}

func (b *bench) put(bytes int) error {
	if origin, err := b.accesses(); !origin {
		return err
	}
	if err := b.win.Put(b.words()[:bytes/8], 1, 0); err != nil {
		return err
	}
	return b.win.Flush(1)
}

func (b *bench) get(bytes int) error {
	if origin, err := b.accesses(); !origin {
		return err
	}
	if err := b.win.Get(b.words()[:bytes/8], 1, 0); err != nil {
		return err
	}
	return b.win.Flush(1)
}

// fetchAdd flushes as the C program must, although FetchAndOp has no need of it.
func (b *bench) fetchAdd(int) error {
	if origin, err := b.accesses(); !origin {
		return err
	}
	if _, err := b.win.FetchAndOp(1, 1, 0, mpi.Sum); err != nil {
		return err
	}
	return b.win.Flush(1)
}
