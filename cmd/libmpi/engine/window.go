//go:build cgo && linux

package main

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/window"
)

// A Win is the engine's window with what C adds to it.
type Win struct {
	*window.Window
	object
	front *window.Front // nil unless the front makes fast calls on it

	// The values of the predefined attributes. The program is given the addresses of all but the first.
	address             Address
	size                int
	unit, flavor, model int32
}

var wins = newTable[*Win]("window", MPI_WIN_NULL, "MPI_WIN_NULL", errclass.Win)

func (w *Win) base() *object {
	if w == nil {
		return nil
	}
	return &w.object
}

func (c *Call) Win(h Handle) *Win {
	w := wins.get(c, h)
	c.concerns(w.base())
	return w
}

func addressOf[T any](p *T) Address { return Address(uintptr(unsafe.Pointer(p))) }

// startOf returns a null pointer for nil. An empty part of a contiguous shared window has an address.
func startOf(memory []byte) Address { return addressOf(unsafe.SliceData(memory)) }

func (w *Win) builtinOfWins(key int) (Address, bool) {
	switch key {
	case MPI_WIN_BASE:
		return w.address, true
	case MPI_WIN_SIZE:
		return addressOf(&w.size), true
	case MPI_WIN_DISP_UNIT:
		return addressOf(&w.unit), true
	case MPI_WIN_CREATE_FLAVOR:
		return addressOf(&w.flavor), true
	}
	return addressOf(&w.model), true
}

// newWin returns the handle of a new window, and where its memory is. base is that of a created one.
func (c *Call) newWin(on *comm.Comm, base Address, spec window.Spec) (Address, Handle, error) {
	spec.Base = base.pointer()
	made, err := window.New(on, c.name, spec, nil)
	if err != nil {
		return 0, MPI_WIN_NULL, err
	}
	if spec.Flavor != window.Created {
		base = startOf(made.Local())
	}
	w := &Win{Window: made, address: base, size: spec.Size, unit: int32(spec.Unit), flavor: int32(spec.Flavor), model: MPI_WIN_UNIFIED}
	w.kind, w.builtin = winKind, w.builtinOfWins
	w.setErrhandler(errorsAreFatal)
	w.handle = wins.add(w)
	w.shareWithFront()
	return base, w.handle, nil
}

func WinCreate(c *Call, base Address, size, unit int, hints info.Info, on *comm.Comm) (Handle, error) {
	_, h, err := c.newWin(on, base, window.Spec{Flavor: window.Created, Size: size, Unit: unit, Hints: hints})
	return h, err
}

func WinAllocate(c *Call, size, unit int, hints info.Info, on *comm.Comm) (Address, Handle, error) {
	return c.newWin(on, 0, window.Spec{Flavor: window.Allocated, Size: size, Unit: unit, Hints: hints})
}

func WinAllocateShared(c *Call, size, unit int, hints info.Info, on *comm.Comm) (Address, Handle, error) {
	return c.newWin(on, 0, window.Spec{Flavor: window.Shared, Size: size, Unit: unit, Hints: hints})
}

func WinCreateDynamic(c *Call, hints info.Info, on *comm.Comm) (Handle, error) {
	_, h, err := c.newWin(on, 0, window.Spec{Flavor: window.Dynamic, Unit: 1, Hints: hints})
	return h, err
}

func WinAttach(c *Call, w *Win, base Address, size int) error {
	switch {
	case size < 0 || int(base)+size < 0:
		return errclass.New(errclass.Size, "the size is given as %d", size)
	case size > 0 && !base.real():
		return errclass.New(errclass.Base, "the memory has %d bytes at a null pointer", size)
	}
	return w.Attach(c.name, unsafe.Slice(at[byte](int(base)), size), int(base))
}

func WinDetach(c *Call, w *Win, base Address) error { return w.Detach(c.name, int(base)) }

func WinSharedQuery(c *Call, w *Win, rank int) (size, unit int, base Address, err error) {
	memory, unit, err := w.SharedQuery(c.name, rank)
	return len(memory), unit, startOf(memory), err
}

// WinFree deletes the attributes only once it knows that no open epoch will keep the window alive.
func WinFree(c *Call, h *Handle) error {
	w := c.Win(*h)
	if w == nil {
		return c.refusal
	}
	err := w.CheckIdle(c.name)
	if err == nil {
		err = w.attrs.Clear(&w.object)
	}
	if err == nil {
		err = w.Free(c.name)
	}
	if err != nil {
		return err
	}
	w.withdrawFromFront()
	wins.free(h)
	return w.close()
}

func WinGetName(c *Call, h Handle) (string, error) {
	if h == MPI_WIN_NULL {
		return wins.nullName, nil
	}
	if w := c.Win(h); w != nil {
		return nameOf(&w.object), nil
	}
	return "", c.refusal
}

func WinGetGroup(w *Win) (*comm.Group, error)           { return w.Comm().Group() }
func WinGetInfo(c *Call, w *Win) (info.Info, error)     { return w.Info(c.name) }
func WinSetInfo(c *Call, w *Win, hints info.Info) error { return w.SetInfo(c.name, hints) }

func WinFence(c *Call, assert int, w *Win) error { return w.Fence(c.name, window.Assert(assert)) }

func WinPost(c *Call, origins *comm.Group, assert int, w *Win) error {
	return w.Post(c.name, origins, window.Assert(assert))
}

func WinStart(c *Call, targets *comm.Group, assert int, w *Win) error {
	return w.Start(c.name, targets, window.Assert(assert))
}

func WinLock(c *Call, kind, rank, assert int, w *Win) error {
	return w.Lock(c.name, window.LockType(kind), rank, window.Assert(assert))
}

func WinLockAll(c *Call, assert int, w *Win) error  { return w.LockAll(c.name, window.Assert(assert)) }
func WinComplete(c *Call, w *Win) error             { return w.Complete(c.name) }
func WinWait(c *Call, w *Win) error                 { return w.Wait(c.name) }
func WinTest(c *Call, w *Win) (bool, error)         { return w.Test(c.name) }
func WinUnlock(c *Call, rank int, w *Win) error     { return w.Unlock(c.name, rank) }
func WinUnlockAll(c *Call, w *Win) error            { return w.UnlockAll(c.name) }
func WinFlush(c *Call, rank int, w *Win) error      { return w.Flush(c.name, rank, window.Remotely) }
func WinFlushLocal(c *Call, rank int, w *Win) error { return w.Flush(c.name, rank, window.Locally) }
func WinFlushAll(c *Call, w *Win) error             { return w.FlushAll(c.name, window.Remotely) }
func WinFlushLocalAll(c *Call, w *Win) error        { return w.FlushAll(c.name, window.Locally) }
func WinSync(c *Call, w *Win) error                 { return w.Sync(c.name) }
