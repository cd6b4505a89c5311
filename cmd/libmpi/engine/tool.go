//go:build cgo && linux

package main

import (
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/trace"
)

// The adapter of every MPI_T function holds this lock, which guards all of the interface's state.
var tools struct {
	sync.Mutex
	users int // calls of MPI_T_init_thread that MPI_T_finalize has not undone
}

func (c *Call) enterTools() {
	tools.Lock()
	if tools.users == 0 && c.name != "MPI_T_init_thread" {
		c.refuse(errclass.New(MPI_T_ERR_NOT_INITIALIZED, "called before MPI_T_init_thread, or after the last MPI_T_finalize"))
	}
}

func leaveTools() {
	tools.Unlock()
	deliverEvents()
}

// toolResult returns the code of an MPI_T function, which has no error handler, and keeps the cause for
// MPI_Error_string.
func toolResult(code int, message string) int {
	if code < MPI_T_ERR_CANNOT_INIT {
		code = MPI_T_ERR_INVALID
	}
	codes.Lock()
	defer codes.Unlock()
	codes.latest[code] = message
	return code
}

func TInitThread(required int) (int, error) {
	if _, known := threadLevels[required]; !known {
		return MPI_THREAD_SINGLE, errclass.New(errclass.Arg, "%d is not a thread level", required)
	}
	tools.users++
	return required, nil
}

func TFinalize() {
	if tools.users--; tools.users == 0 {
		for _, r := range listening {
			r.end(0, 0)
		}
	}
}

// startRecording is put off until a tool wants a count or an event, since it slows every call.
func startRecording() {
	joining.Lock()
	defer joining.Unlock()
	trace.Start()
	if r := thisRank.Load(); r != nil {
		r.Record()
	}
}

// An Optional is a result that the caller declines with a null pointer.
type Optional Ints

func (o Optional) set(value int) { o.setAt(0, value) }

func (o Optional) setAt(i, value int) {
	if o.base.real() {
		Ints(o).put(i, value)
	}
}

// setNoHints gives a new info object, which the caller frees.
func (o Optional) setNoHints() {
	if o.base.real() {
		o.set(int(infoHandle(nil)))
	}
}

// An OptionalText is room for a string and the length of that room. Either may be null.
type OptionalText struct {
	room   Address
	length *int32
}

// set leaves in length the bytes that it has stored, or without room those that all of text needs.
func (o OptionalText) set(text string) {
	switch {
	case o.length == nil:
	case o.room.real() && *o.length > 0:
		*o.length = int32(putText(o.room, int(*o.length), text) + 1)
	default:
		*o.length = int32(len(text) + 1)
	}
}

// A label is what every variable, event, source and category has.
type label struct{ name, description string }

func (l label) called(name string) bool { return l.name == name }

func (l label) put(name, description OptionalText) {
	name.set(l.name)
	description.set(l.description)
}

func itemAt[T any](list []T, index int) (*T, error) {
	if uint(index) >= uint(len(list)) {
		return nil, errclass.New(MPI_T_ERR_INVALID_INDEX, "index %d is outside 0 to %d", index, len(list)-1)
	}
	return &list[index], nil
}

func indexOf[T interface{ called(string) bool }](list []T, name string) (int, error) {
	index := slices.IndexFunc(list, func(item T) bool { return item.called(name) })
	if index < 0 {
		return index, errclass.New(MPI_T_ERR_INVALID_NAME, "nothing of this kind is called %q", name)
	}
	return index, nil
}

// An enumeration names the values from zero up.
type enumeration struct {
	name  string
	items []string
}

var enumerations = newTable[*enumeration]("enumeration", MPI_T_ENUM_NULL, "MPI_T_ENUM_NULL", MPI_T_ERR_INVALID_HANDLE)

func TEnumGetInfo(e *enumeration, count Optional, name OptionalText) {
	count.set(len(e.items))
	name.set(e.name)
}

func TEnumGetItem(e *enumeration, index int, value Optional, name OptionalText) error {
	item, err := itemAt(e.items, index)
	if err == nil {
		value.set(index)
		name.set(*item)
	}
	return err
}
