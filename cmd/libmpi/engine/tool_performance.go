//go:build cgo && linux

package main

import (
	"math"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/trace"
)

// A performanceVariable is one of the recorder's counters. A timer's is in nanoseconds.
type performanceVariable struct {
	label
	category, class int
	// One of these reads it. A variable that is read for each peer is bound to a communicator.
	total  func(trace.Counters) int64
	toPeer func(trace.Volume) int64
}

var performanceVariables = []performanceVariable{
	{label{"messages_sent", "The messages whose sending has started."},
		messagesCategory, MPI_T_PVAR_CLASS_COUNTER, func(c trace.Counters) int64 { return c.Sent.Messages }, nil},
	{label{"bytes_sent", "The bytes of those messages."},
		messagesCategory, MPI_T_PVAR_CLASS_AGGREGATE, func(c trace.Counters) int64 { return c.Sent.Bytes }, nil},
	{label{"messages_received", "The receives that have succeeded."},
		messagesCategory, MPI_T_PVAR_CLASS_COUNTER, func(c trace.Counters) int64 { return c.Received.Messages }, nil},
	{label{"bytes_received", "The bytes of those receives."},
		messagesCategory, MPI_T_PVAR_CLASS_AGGREGATE, func(c trace.Counters) int64 { return c.Received.Bytes }, nil},
	{label{"messages_sent_to", "The messages to each rank of a communicator, through whichever communicator."},
		messagesCategory, MPI_T_PVAR_CLASS_COUNTER, nil, func(v trace.Volume) int64 { return v.Messages }},
	{label{"bytes_sent_to", "The bytes to each rank of a communicator, through whichever communicator."},
		messagesCategory, MPI_T_PVAR_CLASS_AGGREGATE, nil, func(v trace.Volume) int64 { return v.Bytes }},
	{label{"pending_receives", "The receives that are posted or under way now."},
		messagesCategory, MPI_T_PVAR_CLASS_LEVEL, func(c trace.Counters) int64 { return c.Receiving }, nil},
	{label{"calls", "The MPI calls that have started."},
		callsCategory, MPI_T_PVAR_CLASS_COUNTER, func(c trace.Counters) int64 { return c.Calls }, nil},
	{label{"time_in_calls", "The seconds in which some thread was in an MPI call."},
		callsCategory, MPI_T_PVAR_CLASS_TIMER, func(c trace.Counters) int64 { return c.Inside }, nil},
	{label{"phase", "How far MPI_Init and MPI_Finalize have come."},
		callsCategory, MPI_T_PVAR_CLASS_STATE, func(trace.Counters) int64 { return int64(phase.Load()) }, nil},
}

var phases = enumerations.add(&enumeration{"phase", []string{
	unstarted: "unstarted", initialized: "initialized", finalized: "finalized",
}})

// accumulates says that the variable can be started, stopped, reset and written. The others can only be read.
func (v *performanceVariable) accumulates() bool {
	return v.class != MPI_T_PVAR_CLASS_LEVEL && v.class != MPI_T_PVAR_CLASS_STATE
}

func (v *performanceVariable) datatype() int {
	switch v.class {
	case MPI_T_PVAR_CLASS_TIMER:
		return MPI_DOUBLE
	case MPI_T_PVAR_CLASS_STATE:
		return MPI_INT
	}
	return MPI_UNSIGNED_LONG_LONG
}

func TPvarGetNum() int { return len(performanceVariables) }

func TPvarGetIndex(name string, class int) (int, error) {
	index, err := indexOf(performanceVariables, name)
	if err == nil && performanceVariables[index].class != class {
		return -1, errclass.New(MPI_T_ERR_INVALID_NAME, "%s is of class %d, not %d", name, performanceVariables[index].class, class)
	}
	return index, err
}

func TPvarGetInfo(index int, name OptionalText, verbosity, class, datatype, enum Optional, description OptionalText,
	bind, readonly, continuous, atomic Optional,
) error {
	v, err := itemAt(performanceVariables, index)
	if err != nil {
		return err
	}
	v.put(name, description)
	verbosity.set(MPI_T_VERBOSITY_USER_BASIC)
	class.set(v.class)
	datatype.set(v.datatype())
	if enum.set(MPI_T_ENUM_NULL); v.class == MPI_T_PVAR_CLASS_STATE {
		enum.set(int(phases))
	}
	if bind.set(MPI_T_BIND_NO_OBJECT); v.toPeer != nil {
		bind.set(MPI_T_BIND_MPI_COMM)
	}
	readonly.set(raw.Bit[int](!v.accumulates()))
	continuous.set(raw.Bit[int](!v.accumulates()))
	atomic.set(raw.Bit[int](v.accumulates()))
	return nil
}

// A pvarSession has the handles that were allocated in it.
type pvarSession struct{ meters map[Handle]*meter }

// A meter is one handle's view of a variable: while it runs, held plus the variable's growth since base.
type meter struct {
	*performanceVariable
	peers      []*proc.Peer
	running    bool
	held, base []int64
}

var (
	pvarSessions = newTable[*pvarSession]("session", MPI_T_PVAR_SESSION_NULL, "MPI_T_PVAR_SESSION_NULL", MPI_T_ERR_INVALID_SESSION)
	meters       = newTable[*meter]("performance variable handle", MPI_T_PVAR_HANDLE_NULL, "MPI_T_PVAR_HANDLE_NULL",
		MPI_T_ERR_INVALID_HANDLE)
)

// settle brings held up to date.
func (m *meter) settle() {
	for i := range m.held {
		var now int64
		if m.toPeer != nil {
			now = m.toPeer(trace.Process().SentTo(m.peers[i]))
		} else {
			now = m.total(trace.Process().Counters())
		}
		if m.running {
			m.held[i] += now - m.base[i]
		}
		m.base[i] = now
	}
}

func TPvarSessionCreate() Handle { return pvarSessions.add(&pvarSession{map[Handle]*meter{}}) }

func TPvarSessionFree(c *Call, h *Handle) error {
	if s := pvarSessions.get(c, *h); s != nil {
		for owned := range s.meters {
			meters.remove(owned)
		}
		pvarSessions.free(h)
	}
	return c.refusal
}

func TPvarHandleAlloc(s *pvarSession, index int, object Address) (h Handle, count int, err error) {
	v, err := itemAt(performanceVariables, index)
	if err != nil {
		return MPI_T_PVAR_HANDLE_NULL, 0, err
	}
	m := &meter{performanceVariable: v, running: !v.accumulates()}
	if count = 1; v.toPeer != nil {
		if !object.real() || comms.find(*at[Handle](int(object))) == nil {
			return MPI_T_PVAR_HANDLE_NULL, 0, errclass.New(errclass.Arg, "obj_handle must point to a communicator for %s", v.name)
		}
		m.peers = (*comms.find(*at[Handle](int(object)))).Ranks().Peers.Members
		count = len(m.peers)
	}
	m.held, m.base = make([]int64, count), make([]int64, count)
	startRecording()
	h = meters.add(m)
	s.meters[h] = m
	return h, count, nil
}

func (s *pvarSession) meter(h Handle) (*meter, error) {
	if m := s.meters[h]; m != nil {
		return m, nil
	}
	return nil, errclass.New(MPI_T_ERR_INVALID_HANDLE, "%#x is no handle of this session", uint(h))
}

func TPvarHandleFree(s *pvarSession, h *Handle) error {
	_, err := s.meter(*h)
	if err == nil {
		delete(s.meters, *h)
		meters.free(h)
	}
	return err
}

// adjustable is meter for a call that needs a variable that accumulates, and otherwise fails with refusal.
func (s *pvarSession) adjustable(h Handle, refusal errclass.Class) (*meter, error) {
	m, err := s.meter(h)
	if err == nil && !m.accumulates() {
		return nil, errclass.New(refusal, "%s can only be read", m.name)
	}
	return m, err
}

// adjust changes one meter, or with MPI_T_PVAR_ALL_HANDLES all those that accumulate.
func (s *pvarSession) adjust(h Handle, refusal errclass.Class, change func(*meter)) error {
	if h == MPI_T_PVAR_ALL_HANDLES {
		for each := range s.meters {
			_ = s.adjust(each, refusal, change)
		}
		return nil
	}
	m, err := s.adjustable(h, refusal)
	if err == nil {
		m.settle()
		change(m)
	}
	return err
}

func TPvarStart(s *pvarSession, h Handle) error {
	return s.adjust(h, MPI_T_ERR_PVAR_NO_STARTSTOP, func(m *meter) { m.running = true })
}

func TPvarStop(s *pvarSession, h Handle) error {
	return s.adjust(h, MPI_T_ERR_PVAR_NO_STARTSTOP, func(m *meter) { m.running = false })
}

func TPvarReset(s *pvarSession, h Handle) error {
	return s.adjust(h, MPI_T_ERR_PVAR_NO_WRITE, func(m *meter) { clear(m.held) })
}

func TPvarRead(s *pvarSession, h Handle, buf Address) error {
	m, err := s.meter(h)
	if err != nil {
		return err
	}
	if !buf.real() {
		return nullArgument("buf")
	}
	switch m.settle(); m.datatype() {
	case MPI_DOUBLE:
		*at[float64](int(buf)) = time.Duration(m.held[0]).Seconds()
	case MPI_INT:
		*at[int32](int(buf)) = int32(m.held[0])
	default:
		copy(unsafe.Slice(at[int64](int(buf)), len(m.held)), m.held)
	}
	return nil
}

func TPvarReadreset(s *pvarSession, h Handle, buf Address) error {
	m, err := s.adjustable(h, MPI_T_ERR_PVAR_NO_WRITE)
	if err == nil {
		err = TPvarRead(s, h, buf)
	}
	if err == nil {
		clear(m.held)
	}
	return err
}

func TPvarWrite(s *pvarSession, h Handle, buf Address) error {
	m, err := s.adjustable(h, MPI_T_ERR_PVAR_NO_WRITE)
	if err != nil {
		return err
	}
	if !buf.real() {
		return nullArgument("buf")
	}
	if m.settle(); m.datatype() == MPI_DOUBLE {
		m.held[0] = int64(math.Round(*at[float64](int(buf)) * float64(time.Second)))
	} else {
		copy(m.held, unsafe.Slice(at[int64](int(buf)), len(m.held)))
	}
	return nil
}
