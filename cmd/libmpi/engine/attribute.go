//go:build cgo && linux

package main

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/attr"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
)

// A keyval is an attribute key. Its number stays good until it is freed and its last attribute is deleted.
type keyval struct {
	attr.Key[*object]
	handle                  Handle
	kind                    kind
	onCopy, onDelete, state Address
	fortran, narrow         bool // as FortranCreateKeyval explains
	holders                 atomic.Int64
	freed                   atomic.Bool
}

var keyvals = newTable[*keyval]("attribute key", MPI_KEYVAL_INVALID, "MPI_KEYVAL_INVALID", errclass.Keyval)

func CreateKeyval(onCopy, onDelete, state Address, k kind) int {
	key := &keyval{kind: k, onCopy: onCopy, onDelete: onDelete, state: state}
	key.Copy, key.Delete = key.copy, key.delete
	key.holders.Store(1)
	key.handle = keyvals.add(key)
	return int(key.handle)
}

func (k *keyval) copy(owner *object, value any) (copied any, keep bool, err error) {
	switch {
	case k.onCopy == MPI_COMM_NULL_COPY_FN:
	case k.onCopy == MPI_COMM_DUP_FN:
		copied, keep = value, true
	case k.fortran:
		copied, keep, err = k.copyInFortran(owner, value)
	default:
		copied, keep, err = callCopy(k.onCopy, owner.handle, k.handle, k.state, attributeInC(value))
		if copied == attributeInC(value) { // The address of Fortran's integer must keep that alive.
			copied = value
		}
	}
	if keep && err == nil {
		k.holders.Add(1)
	}
	return copied, keep, err
}

func (k *keyval) delete(owner *object, value any) (err error) {
	switch {
	case k.onDelete == MPI_COMM_NULL_DELETE_FN:
	case k.fortran:
		err = k.deleteInFortran(owner, value)
	default:
		err = callDelete(k.onDelete, owner.handle, k.handle, attributeInC(value), k.state)
		runtime.KeepAlive(value)
	}
	if err == nil {
		k.release()
	}
	return err
}

func (k *keyval) release() {
	if k.holders.Add(-1) == 0 {
		keyvals.remove(k.handle)
	}
}

// builtinKind returns the kind of object that a predefined key is for, and "" for any other key.
func builtinKind(key int) kind {
	switch {
	case key >= MPI_TAG_UB && key <= MPI_UNIVERSE_SIZE:
		return commKind
	case key >= MPI_WIN_BASE && key <= MPI_WIN_MODEL:
		return winKind
	}
	return ""
}

func keyFor(k kind, key int) (*keyval, error) {
	found := keyvals.find(Handle(key))
	switch {
	case builtinKind(key) != "":
		return nil, errclass.New(errclass.Keyval, "the predefined key %d can only be read, from a %s", key, builtinKind(key))
	case found == nil:
		return nil, keyvals.invalid(Handle(key))
	case (*found).kind != k:
		return nil, errclass.New(errclass.Keyval, "the key was made for a %s, not a %s", (*found).kind, k)
	}
	return *found, nil
}

func FreeKeyval(key *int32, k kind) error {
	found, err := keyFor(k, int(*key))
	if err != nil {
		return err
	}
	if !found.freed.Swap(true) {
		found.release()
	}
	*key = MPI_KEYVAL_INVALID
	return nil
}

func SetAttr(o *object, key int, value Address) error { return o.setAttr(key, value) }

func (o *object) setAttr(key int, value any) error {
	k, err := keyFor(o.kind, key)
	if err != nil {
		return err
	}
	k.holders.Add(1)
	if err = o.attrs.Set(o, &k.Key, value); err != nil {
		k.release()
	}
	return err
}

func GetAttr(o *object, key int, value *Address) (bool, error) {
	stored, found, err := o.getAttr(key)
	if found {
		*value = attributeInC(stored)
	}
	return found, err
}

func (o *object) getAttr(key int) (value any, found bool, err error) {
	if builtinKind(key) == o.kind {
		value, found = o.builtin(key)
		return value, found, nil
	}
	k, err := keyFor(o.kind, key)
	if err != nil {
		return nil, false, err
	}
	return o.attrs.Get(&k.Key)
}

func DeleteAttr(o *object, key int) error {
	k, err := keyFor(o.kind, key)
	if err != nil {
		return err
	}
	return o.attrs.Delete(o, &k.Key)
}

// copyAttrs gives a new duplicate its attributes. If a callback fails, those copied so far are deleted again.
func (o *object) copyAttrs(duplicate *object) error {
	err := o.attrs.CopyTo(o, &duplicate.attrs)
	if err != nil {
		_ = duplicate.close() // The first error is the one to report.
	}
	return err
}

// commAttributes holds the values of the predefined keys, from MPI_TAG_UB on. The program is given their addresses.
var commAttributes [MPI_UNIVERSE_SIZE - MPI_TAG_UB + 1]atomic.Int32

var lastUsedCode = commAttribute(MPI_LASTUSEDCODE)

func commAttribute(key int) *atomic.Int32 { return &commAttributes[key-MPI_TAG_UB] }

func init() {
	commAttribute(MPI_TAG_UB).Store(comm.MaxTag)
	commAttribute(MPI_IO).Store(MPI_ANY_SOURCE)
	commAttribute(MPI_HOST).Store(MPI_PROC_NULL)
	commAttribute(MPI_APPNUM).Store(-1)
	commAttribute(MPI_UNIVERSE_SIZE).Store(-1)
	lastUsedCode.Store(MPI_ERR_LASTCODE)
}

func builtinOfComms(key int) (Address, bool) {
	value := commAttribute(key)
	unknown := (key == MPI_APPNUM || key == MPI_UNIVERSE_SIZE) && value.Load() < 0
	return Address(uintptr(unsafe.Pointer(value))), !unknown
}
