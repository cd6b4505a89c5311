//go:build cgo && linux

package main

import (
	"math"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/trace"
)

const (
	sentEvent = iota
	receivedEvent
)

var eventTypes = []label{
	sentEvent:     {"message_sent", "A send has started. The peer is the receiver's rank in its MPI_COMM_WORLD."},
	receivedEvent: {"message_received", "A receive has succeeded. The peer is the sender's rank in the communicator."},
}

// An eventData is what both types of event carry, as MPI_T_event_copy lays it out.
type eventData struct {
	peer, tag int32
	bytes     int64
	context   uint64
}

var (
	eventElements = []struct{ datatype, offset, size uintptr }{
		{MPI_INT, unsafe.Offsetof(eventData{}.peer), 4},
		{MPI_INT, unsafe.Offsetof(eventData{}.tag), 4},
		{MPI_COUNT, unsafe.Offsetof(eventData{}.bytes), 8},
		{MPI_UNSIGNED_LONG_LONG, unsafe.Offsetof(eventData{}.context), 8},
	}
	eventElementNames = enumerations.add(&enumeration{"message", []string{"peer", "tag", "bytes", "context"}})
)

type eventInstance struct {
	eventData
	kind int
	time int64
}

var eventInstances = newTable[*eventInstance]("event instance", 0, "null", MPI_T_ERR_INVALID_HANDLE)

// messageSource is the index of the one source.
const messageSource = 0

var sources = []label{messageSource: {"messages", "The messages of this rank, timed by the clock of MPI_Wtime."}}

func TSourceGetNum() int { return len(sources) }

func TSourceGetInfo(index int, name, description OptionalText, ordering, ticksPerSecond, mostTicks, hints Optional) error {
	source, err := itemAt(sources, index)
	if err == nil {
		source.put(name, description)
		ordering.wide = false // It is an enum.
		ordering.set(MPI_T_SOURCE_ORDERED)
		ticksPerSecond.set(int(time.Second))
		mostTicks.set(math.MaxInt64)
		hints.setNoHints()
	}
	return err
}

func TSourceGetTimestamp(index int) (int, error) {
	_, err := itemAt(sources, index)
	return int(trace.Now()), err
}

func TEventGetNum() int { return len(eventTypes) }

func TEventGetIndex(name string) (int, error) { return indexOf(eventTypes, name) }

func TEventGetInfo(index int, name OptionalText, verbosity, datatypes, offsets, elements, enum, hints Optional,
	description OptionalText, bind Optional,
) error {
	kind, err := itemAt(eventTypes, index)
	if err != nil {
		return err
	}
	kind.put(name, description)
	verbosity.set(MPI_T_VERBOSITY_USER_BASIC)
	for i, element := range eventElements {
		if elements.base.real() && i < Ints(elements).get(0) {
			datatypes.setAt(i, int(element.datatype))
			offsets.setAt(i, int(element.offset))
		}
	}
	elements.set(len(eventElements))
	enum.set(int(eventElementNames))
	hints.setNoHints()
	bind.set(MPI_T_BIND_NO_OBJECT)
	return nil
}

func TEventHandleAlloc(index int, _ Address, _ info.Info) (Handle, error) {
	if _, err := itemAt(eventTypes, index); err != nil {
		return 0, err
	}
	startRecording()
	return register(index), nil
}

func TEventHandleFree(r *registration, data, freed Address) { r.end(freed, data) }

func checkSafety(safety int) error {
	switch safety {
	case MPI_T_CB_REQUIRE_NONE, MPI_T_CB_REQUIRE_MPI_RESTRICTED, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE:
		return nil
	}
	return errclass.New(errclass.Arg, "%d is not a level of callback safety", safety)
}

func TEventRegisterCallback(r *registration, safety int, _ info.Info, data, function Address) error {
	err := checkSafety(safety)
	if err == nil {
		r.setCallback(safety, eventCallback{function, data, trace.Now()})
	}
	return err
}

func TEventSetDroppedHandler(r *registration, function Address) { r.dropped = function }

// No hint has a meaning for events, so those that are set are ignored, and none is in use.

func TEventHandleSetInfo(*registration, info.Info) {}

func TEventHandleGetInfo(*registration) info.Info { return nil }

func TEventCallbackSetInfo(_ *registration, safety int, _ info.Info) error {
	return checkSafety(safety)
}

func TEventCallbackGetInfo(_ *registration, safety int) (Handle, error) {
	if err := checkSafety(safety); err != nil {
		return MPI_INFO_NULL, err
	}
	return infoHandle(nil), nil
}

func TEventGetSource(*eventInstance) int { return messageSource }

func TEventGetTimestamp(e *eventInstance) int { return int(e.time) }

func TEventCopy(e *eventInstance, buffer Address) error {
	return e.copy(buffer, 0, unsafe.Sizeof(e.eventData))
}

func TEventRead(e *eventInstance, index int, buffer Address) error {
	element, err := itemAt(eventElements, index)
	if err != nil {
		return err
	}
	return e.copy(buffer, element.offset, element.size)
}

func (d *eventData) copy(buffer Address, offset, size uintptr) error {
	if !buffer.real() {
		return nullArgument("buffer")
	}
	copy(unsafe.Slice(at[byte](int(buffer)), size), unsafe.Slice((*byte)(unsafe.Pointer(d)), unsafe.Sizeof(*d))[offset:])
	return nil
}
