package offload

import (
	"errors"
	"math/bits"

	"github.com/muster-mpi/muster/internal/param"
)

// An Op names an operation from its start to its completion. It is below the count that was given to Prepare.
type Op uint32

// A Pattern accepts the messages, from any rank, whose bits equal Bits wherever Ignore is zero.
type Pattern struct{ Bits, Ignore uint64 }

// Accepts reports whether a message with these bits matches.
func (p Pattern) Accepts(bits uint64) bool { return (bits^p.Bits)&^p.Ignore == 0 }

// Limits are what a fabric can do. The layer stays within them, so that none reaches the user.
type Limits struct {
	// The widths of the fields of a message's bits, from the bottom. The layer uses one more bit above them.
	// All three are zero for a fabric whose wildcards cannot be trusted. The layer then does all the matching.
	TagBits, RankBits, ContextBits int
	// Inject is the size of the largest packet for Inject. It may be zero.
	Inject int
	// Message is the size of the largest message for Send or Get. It must be at least MaxPacket.
	Message int
	// Sends and Receives are how many of each may be under way. A Get counts as a receive.
	Sends, Receives int
}

// SplitBits returns limits whose fields share out the given number of low bits, for a job of so many ranks.
func SplitBits(usable, ranks int) Limits {
	l := Limits{ContextBits: min(14, usable/4), RankBits: min(bits.Len(uint(ranks)), usable/3)}
	l.TagBits = min(32, usable-1-l.ContextBits-l.RankBits)
	return l
}

var (
	// ErrBusy says that an operation has not started for lack of room. The layer polls and tries again.
	ErrBusy = errors.New("the fabric is busy")
	// ErrCancelled completes a receive that Cancel withdrew.
	ErrCancelled = errors.New("the receive was cancelled")
)

// A Fabric is one rank's end of a reliable network that matches messages by 64 bits. Its methods are called one at
// a time, from any thread, and after Connect they do not wait for other ranks. Ranks are those of the job, the
// caller's own included.
//
// A message goes to the oldest posted receive that accepts it. If there is none the fabric keeps it, and a new
// receive takes the oldest kept message that it accepts. One sender's messages are matched in the order of its calls
// of Inject and Send. Completions may come in any order. A fabric that has no room to keep a message must make its
// sender wait, with ErrBusy or by sending again, and must go on once the kept messages have been received.
//
// A message is never larger than the receive that it matches. One that is larger than MaxPacket is only sent once
// its receive has been posted.
//
// A buffer belongs to the fabric until its operation completes. It lies in the memory from Prepare, or else on Go's
// heap or outside Go, and is not empty.
type Fabric interface {
	Limits() Limits
	// Prepare is called once, first. It makes room for so many operations, and returns the memory for all packets,
	// aligned to 8 bytes. Most of that is never touched.
	Prepare(ops, bytes int) ([]byte, error)
	// Address returns what other ranks need to reach this one.
	Address() []byte
	// Connect is given the address of every rank. All ranks call it at about the same time.
	Connect(addresses [][]byte) error

	// Inject sends a packet that the caller may change as soon as the call returns. Nothing completes.
	Inject(to int, bits uint64, packet []byte) error
	// Send completes when the data may be changed.
	Send(op Op, to int, bits uint64, data []byte) error
	// Recv completes with the size of the message.
	Recv(op Op, pattern Pattern, buf []byte) error
	// Cancel withdraws a receive unless it has matched. It completes either way, once.
	Cancel(op Op)
	// Poll makes progress, gives a bounded number of completions to done, and reports whether there were any.
	// No other method calls done, which may call any method but Poll and Peek.
	Poll(done func(op Op, size int, err error)) bool

	// Close ends the operations that are under way, without completions, and frees everything.
	Close() error
}

// A Peeker is a Fabric that can search the messages that it keeps. Without one, the layer posts a receive to find out.
type Peeker interface {
	// Peek reports whether a receive would take a message now. If the answer comes as an event, it waits for that, and
	// leaves other completions to the next Poll.
	Peek(pattern Pattern) bool
}

// A Scatterer is a Fabric that can spread a message over several buffers, which saves a short message a copy.
type Scatterer interface {
	// RecvScattered is Recv into three buffers in turn. The first and last lie in the memory from Prepare.
	RecvScattered(op Op, pattern Pattern, first, middle, last []byte) error
}

// A Getter is a Fabric whose ranks can read each other's memory, which saves a long message a round trip.
type Getter interface {
	// Expose lets other ranks Get from data until Conceal. No other exposed data has the key, which has nothing to do
	// with the bits of messages. After an error the layer sends the data instead.
	Expose(key uint64, data []byte) error
	Conceal(key uint64)
	// Get completes with len(buf) when buf has been filled.
	Get(op Op, from int, key uint64, offset int, buf []byte) error
}

// A ContextObserver is a Fabric that keeps something for each communicator. The id is the value of the context field
// in the messages for this rank. None with a closed id is kept or on its way, except for id zero, which is always open.
type ContextObserver interface {
	OpenContext(id uint64)
	CloseContext(id uint64)
}

// An ExitObserver is a Fabric that learns of the process's exit. A session may be opened at any time before that, so
// this is the first moment at which the fabric can be closed.
type ExitObserver interface {
	// AtExit has f called while the fabric's library can still be used.
	AtExit(f func())
}

// A Job is what a fabric is told when it is opened.
type Job struct {
	Rank, Size int
	OneHost    bool // no rank is on another host
	Settings   param.Values
}

// An Opener returns a rank's end of a fabric.
type Opener func(Job) (Fabric, error)
