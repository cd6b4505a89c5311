package file

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
)

// A Pointer says where an access starts.
type Pointer uint8

// The pointers.
const (
	Explicit Pointer = iota // none: the access has an Offset
	Own
	Shared // in a collective, the ranks follow each other in order
)

// An Access is a call that reads or writes.
type Access struct {
	Op                string
	Write, Collective bool
	Pointer           Pointer
	Offset            int // in etypes
	Buffer            datatype.Buffer
	// Problem is what the caller found wrong with its arguments. A collective still takes part, with no data.
	Problem error
	// Token is passed on to the representation's functions.
	Token any
	// Watch, if set, is stopped by Start when the access is over.
	Watch *request.Watch
}

// A transfer is an access on its way.
type transfer struct {
	Access
	file       *File
	view       *view
	storage    *storage // nil if nothing is converted
	size       int      // in the file
	isAtomic   bool
	inspection *inspection // nil without the checker
	pending    *serverCall // for the Offset, if the shared pointer's value is still to come
}

// Do makes a blocking access, and returns the packed size of the data that it moved.
func (f *File) Do(a *Access) (int, error) {
	t := transfer{Access: *a, file: f}
	if err := t.begin(true); err != nil {
		return 0, f.wrap(a.Op, err)
	}
	if t.Collective {
		f.inCollective = true
		defer f.leaveCollective()
	}
	err := t.awaitTurnLocked()
	f.engine.Unlock()
	n := 0
	if err == nil {
		n, err = t.run()
	}
	return n, f.wrap(a.Op, err)
}

// awaitTurnLocked keeps a blocking access behind the nonblocking ones that were started before it.
func (t *transfer) awaitTurnLocked() error {
	switch f := t.file; {
	case t.Collective:
		return f.drainLocked(t.Op)
	case !f.independents.idleLocked():
		return f.independents.drainLocked(f.comm.Site(t.Op))
	}
	return nil
}

// begin checks the access and moves its pointer. Unless it fails, it returns with the lock held.
func (t *transfer) begin(blocking bool) error {
	f := t.file
	if f.null() {
		return errNull
	}
	t.view = f.view.Load()
	if t.Problem == nil {
		t.Problem = t.measure()
	}
	if err := f.enter(); err != nil {
		return err
	}
	if t.Collective && f.inCollective {
		f.engine.Unlock()
		return errConcurrentCollective
	}
	t.isAtomic = f.isAtomic
	if t.Problem == nil {
		t.Problem = t.advancePointerLocked()
	}
	if t.Problem == nil && f.checker != nil {
		t.Problem = t.inspectLocked(blocking)
	}
	if t.Problem != nil {
		t.Buffer, t.storage, t.size, t.Offset = (datatype.Buffer{}), nil, 0, 0
		if !t.Collective {
			f.engine.Unlock()
			return t.Problem
		}
	}
	return nil
}

// measure finds the access's size in the file.
func (t *transfer) measure() error {
	if err := t.file.refuses(t.Write); err != nil {
		return err
	}
	if err := t.file.refusesRandomAccess(); err != nil && t.Pointer != Shared {
		return err
	}
	v := t.view
	t.size = t.Buffer.Size()
	if t.size > 0 && v.Representation.Size != nil {
		t.storage = v.Representation.newStorage()
		stored, err := t.storage.translate(t.Buffer.Type)
		if err != nil {
			return err
		}
		all := stored.Contiguous(t.Buffer.Count)
		if all.Err() != nil {
			return all.Err()
		}
		t.size = all.Size()
	}
	switch {
	case t.size%v.unit != 0:
		return errclass.New(errclass.Type, "the buffer's %d bytes are not a whole number of the view's etypes of %d", t.size, v.unit)
	case t.size > 0 && v.tile.Size() == 0 && t.Write:
		return errclass.New(errclass.Type, "the view's filetype is empty, so there is nowhere to write %d bytes", t.size)
	case v.tile.Size() == 0:
		t.Buffer, t.storage, t.size = datatype.Buffer{}, nil, 0
	}
	return nil
}

// advancePointerLocked takes the access's etypes from its pointer.
func (t *transfer) advancePointerLocked() (err error) {
	switch f := t.file; {
	case t.Pointer == Own:
		if _, err = t.view.locate(f.own, t.size); err == nil {
			t.Offset, f.own = f.own, f.own+t.etypes()
		}
	case t.Pointer == Explicit:
		_, err = t.view.locate(t.Offset, t.size)
	case !t.Collective:
		t.Offset, t.pending = f.advanceSharedLocked(t.Op, t.etypes())
	}
	return err
}

func (t *transfer) etypes() int { return t.size / t.view.unit }

// run carries the access out, without the lock.
func (t *transfer) run() (n int, err error) {
	if t.pending != nil {
		t.Offset, err = t.pending.wait()
	} else if t.Collective && t.Pointer == Shared {
		t.Offset, err = t.file.advanceInOrder(t.Op, t.etypes())
	}
	if err != nil {
		return 0, err
	}
	position, err := t.view.locate(t.Offset, t.size)
	if err != nil {
		t.Problem, t.Buffer, t.storage, t.size = err, datatype.Buffer{}, nil, 0
	}
	if t.inspection != nil {
		t.compareWithOthers(position)
	}
	switch {
	case !t.isAtomic:
		n, err = t.move(position)
	case t.Collective:
		t.Collective = false // An aggregator would split this rank's data up.
		n, err = t.moveAtomically(position)
		err = t.file.agree(t.Op, err)
	default:
		n, err = t.moveAtomically(position)
	}
	return n, cmp.Or(t.Problem, err)
}

func (t *transfer) moveAtomically(position int) (int, error) {
	if t.size == 0 {
		return 0, nil
	}
	lo, hi := t.view.span(position, t.size)
	lock, err := t.file.lockRange(t.Op, lo, hi, t.Write)
	if err != nil {
		return 0, err
	}
	defer t.file.unlockRange(lock)
	return t.move(position)
}

func (t *transfer) move(position int) (int, error) {
	if t.view.Representation.Size != nil {
		return t.moveConverted(position)
	}
	n, _, err := t.step(t.Buffer, position, false)
	return n, err
}

// step moves data that needs no conversion. It is told whether this rank has more, and reports whether any has.
func (t *transfer) step(buf datatype.Buffer, position int, more bool) (n int, again bool, err error) {
	s := ioRange{t.file.disk, t.view, t.Write, buf, position}
	if t.Collective {
		return t.file.moveCollectively(t.Op, s, more)
	}
	n, err = s.move()
	return n, more, err
}

// moveConverted goes a batch at a time. A rank that is finished, or has failed, stays in a collective with no data.
func (t *transfer) moveConverted(position int) (n int, err error) {
	room := scratches.Get().(*scratch)
	defer scratches.Put(room)
	r, b := t.view.Representation, Batch{Buffer: t.Buffer, Token: t.Token}
	for left, again := t.size, true; again; {
		var stored []byte
		if left > 0 {
			t.storage.next(&b, room[:])
			stored = b.Stored
			if t.Write {
				if err = r.failed(r.Encode(b)); err != nil {
					stored, left = nil, 0
				}
			}
		}
		moved, others, stepErr := t.step(datatype.FromBytes(stored), position, left > len(stored))
		position, left, again, err = position+moved, left-moved, others, cmp.Or(err, stepErr)
		if moved > 0 && moved < len(stored) {
			b.To, b.Count = b.From, 0
			t.storage.next(&b, room[:moved])
		}
		if moved > 0 && b.Count > 0 && err == nil {
			if !t.Write {
				err = r.failed(r.Decode(b))
			}
			if err == nil {
				n = b.To
			}
		}
		if moved < len(stored) || err != nil {
			left = 0
		}
	}
	return n, err
}
