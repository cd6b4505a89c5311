//go:build cgo && linux

package main

/*
#include "local.h"

static void call_event(intptr_t f, intptr_t instance, intptr_t registration, int safety, intptr_t data) {
	((MPI_T_event_cb_function *)muster_callee(f))((MPI_T_event_instance)instance, (MPI_T_event_registration)registration, safety, (void *)data);
}

static void call_dropped(intptr_t f, MPI_Count count, intptr_t registration, int source, int safety, intptr_t data) {
	((MPI_T_event_dropped_cb_function *)muster_callee(f))(count, (MPI_T_event_registration)registration, source, safety, (void *)data);
}

static void call_freed(intptr_t f, intptr_t registration, int safety, intptr_t data) {
	((MPI_T_event_free_cb_function *)muster_callee(f))((MPI_T_event_registration)registration, safety, (void *)data);
}
*/
import "C"

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/trace"
)

// Events happen under the engine's lock, on any thread. So they wait in a queue, and their callbacks run without a lock
// at the end of a call of the program's, on one thread at a time.

const mostQueuedEvents = 1 << 14

var queue struct {
	sync.Mutex
	events  []eventInstance
	dropped [receivedEvent + 1]int
	latest  int64
	due     atomic.Bool // there may be something to deliver
}

func queueEvent(m trace.Message) {
	e := eventInstance{eventData{int32(m.Source), int32(m.Tag), int64(m.Bytes), m.Context}, receivedEvent, m.Time}
	if m.To != nil {
		e.kind, e.peer = sentEvent, int32(m.To.Rank)
	}
	queue.Lock()
	defer queue.Unlock()
	queue.latest = max(queue.latest, e.time)
	if e.time = queue.latest; len(queue.events) < mostQueuedEvents {
		queue.events = append(queue.events, e)
	} else {
		queue.dropped[e.kind]++
	}
	queue.due.Store(true)
}

// A registration is a tool's interest in one type of event.
type registration struct {
	handle    Handle
	kind      int
	callbacks map[int]eventCallback // by level of safety
	dropped   Address
	lost      int            // events that the dropped handler has not been told of
	freed     *eventCallback // nil until the registration is freed
}

type eventCallback struct {
	function, data Address
	since          int64
}

// The lock of the tools guards these.
var (
	registrations = newTable[*registration]("event registration", 0, "null", MPI_T_ERR_INVALID_HANDLE)
	listening     []*registration
	delivering    bool
)

func register(kind int) Handle {
	r := &registration{kind: kind, callbacks: map[int]eventCallback{}}
	r.handle, listening = registrations.add(r), append(listening, r)
	trace.Process().Listen(queueEvent)
	return r.handle
}

func (r *registration) setCallback(safety int, callback eventCallback) {
	if r.callbacks[safety] = callback; callback.function == 0 {
		delete(r.callbacks, safety)
	}
}

// end lets the events so far be delivered, and then calls function unless it is null.
func (r *registration) end(function, data Address) {
	if r.freed == nil {
		registrations.remove(r.handle)
		r.freed = &eventCallback{function, data, trace.Now()}
		queue.due.Store(true)
	}
}

// requiredSafety says whether other threads may be in MPI while a callback runs.
func requiredSafety() int {
	if phase.Load() != unstarted && world.level != MPI_THREAD_MULTIPLE {
		return MPI_T_CB_REQUIRE_NONE
	}
	return MPI_T_CB_REQUIRE_THREAD_SAFE
}

// callback returns the least restricted one that is safe enough. If none is, it returns the safest and false.
func (r *registration) callback(required int) (best eventCallback, safe bool) {
	for _, safety := range slices.Sorted(maps.Keys(r.callbacks)) {
		if best = r.callbacks[safety]; safety >= required {
			return best, true
		}
	}
	return best, false
}

// unlocked runs one of the program's callbacks.
func unlocked(callback func()) {
	tools.Unlock()
	defer tools.Lock()
	callback()
}

func deliverEvents() {
	if !queue.due.Load() {
		return
	}
	tools.Lock()
	defer tools.Unlock()
	for !delivering && queue.due.Swap(false) {
		delivering = true
		deliverBatch(requiredSafety())
		delivering = false
	}
}

func deliverBatch(safety int) {
	// What happened before these were freed is in this batch.
	ended := slices.DeleteFunc(slices.Clone(listening), func(r *registration) bool { return r.freed == nil })
	queue.Lock()
	events, dropped := queue.events, queue.dropped
	queue.events, queue.dropped = nil, [len(dropped)]int{}
	queue.Unlock()

	for i := range events {
		for _, r := range listening {
			r.deliver(&events[i], safety)
		}
	}
	for _, r := range listening {
		r.lost += dropped[r.kind]
		r.reportLosses(safety)
	}
	listening = slices.DeleteFunc(listening, func(r *registration) bool { return slices.Contains(ended, r) })
	if len(listening) == 0 {
		trace.Process().Listen(nil)
	}
	for _, r := range ended {
		if r.freed.function != 0 {
			unlocked(func() { C.call_freed(word(r.freed.function), word(r.handle), C.int(safety), word(r.freed.data)) })
		}
	}
}

func (r *registration) deliver(e *eventInstance, safety int) {
	if e.kind != r.kind || r.freed != nil && e.time > r.freed.since {
		return
	}
	switch callback, safe := r.callback(safety); {
	case callback.function == 0 || e.time < callback.since:
	case !safe:
		r.lost++
	default:
		instance := eventInstances.add(e)
		defer eventInstances.remove(instance)
		unlocked(func() {
			C.call_event(word(callback.function), word(instance), word(r.handle), C.int(safety), word(callback.data))
		})
	}
}

func (r *registration) reportLosses(safety int) {
	callback, _ := r.callback(safety)
	handler, lost := r.dropped, r.lost
	if r.lost = 0; lost > 0 && handler != 0 {
		unlocked(func() {
			C.call_dropped(word(handler), C.MPI_Count(lost), word(r.handle), messageSource, C.int(safety), word(callback.data))
		})
	}
}
