// Package fastpath holds the state that a small message touches, so that Go and the C library's front can both send
// and receive on it. Each counter exists only here. The Go methods are the reference for the C code.
//
// # Memory
//
// Rank, Link, Comm and what they lead to hold no Go pointers: addresses are integers. The first three lie in Go's heap,
// which never moves an object, because the race detector ignores a lock whose word lies elsewhere. C is given their
// addresses as integers. A Rank and its Links last as long as the engine, and a Comm as long as its communicator.
//
// # The lock
//
// Rank.Lock guards every field that is not atomic. C takes it by a compare-and-swap to HeldByFront, and enters Go if that
// fails. It releases it by a swap with Free or Deferred, and if that returns Wanted, calls progress.Engine.WakeContender.
// A spinning holder gives the lock up when it reads Wanted. All atomic operations are sequentially consistent.
//
// # Finding the link
//
// With the lock, C enters Go unless Rank.Slow is zero, Comm.Epoch equals Rank.Epoch, the peer's rank is below Comm.Size,
// and Rank.Links[Comm.Indexes[peer]] is not zero. A general call renews the epoch of a communicator that is fit.
//
// # An eager send
//
//  1. Link.Slow has no bit of SlowSend, the size is at most Rank.EagerLimit, and Cost(size) is at most Link.Credit.
//  2. Link.Send, with the header {Comm.Context, 0, Comm.Rank, tag}. If the ring is full, nothing has changed.
//  3. The message's serial number, which cancelling needs, is now Link.Sent.
//
// # An inline receive
//
//  1. Link.Slow has no bit of SlowReceive, and Rank.Posted and Rank.Unexpected are zero.
//  2. Link.In.Peek returns a cell of kind Eager, whose header matches, with label 0, and whose payload fits.
//  3. Link.Receive.
//
// A cell of kind Synchronous will do too, if its Finish can be written at once: Link.Slow has no bit of SlowSend,
// Rank.Work lacks WorkMatcher, and the ring has room. That frame counts in Link.ControlsSent.
//
// For any source, try each link of Rank.Inbound. Spin in step 2 only if Rank.Oversubscribed is zero, and only while
// Rank.Idle is true of everything else or for a microsecond or so.
//
// Send and Receive may leave something due that needs a system call or a frame: waking the peer, or returning its credit.
// The caller must then call match.Messenger.Settle before it returns to the program. It may release the lock in between.
//
// # Is anything waiting?
//
// If Rank.Idle is true, a poll would find nothing. If Rank.Unexpected is zero too, so would a probe. Count such a poll in
// Rank.Polls. A rank that is Oversubscribed must then yield its core, without the lock.
package fastpath

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/bufpool"
)

// An Address is where a T lies. Something else keeps that memory alive.
type Address[T any] uintptr

// AddressOf takes memory that is mapped or on the heap, not on a stack.
func AddressOf[T any](p *T) Address[T] { return Address[T](unsafe.Pointer(p)) }

// Pointer returns nil for zero.
func (a Address[T]) Pointer() *T { return *(**T)(unsafe.Pointer(&a)) }

// The states of Rank.Lock.
const (
	Free int32 = iota
	Held
	Wanted      // held, and somebody may be parked
	HeldByFront // held by C, and so not for long
	Deferred    // free, and whoever takes it in Go must first post the receives that C has deferred
)

// The bits of Rank.Slow.
const (
	Traced  uint32 = 1 << iota // calls and messages are being counted
	Sampled                    // a report wants the stack of a call that polls
	AnyLost                    // a peer is gone, which concerns only the calls that name any source, and collectives
	Noticed                    // a collective has failed elsewhere before it started here
)

// The bits of Rank.Work.
const (
	WorkAlways    uint32 = 1 << iota // a source, such as TCP, has to be asked
	WorkTasks                        // the engine's
	WorkCallbacks                    // the program's functions
	WorkMatcher                      // frames that wait for room, copies and drains
	WorkLocal                        // frames from the rank to itself
	WorkPosts                        // collectives that wait for shared flags
)

// MostRings is the number of peers that can have a ring to one rank.
const MostRings = 16

// A Rank is the state of a whole rank.
type Rank struct {
	Lock atomic.Int32
	Slow uint32 // reasons for C to enter Go in every call
	Work uint32 // reasons to poll, other than a cell that has come
	// Oversubscribed is 1 if the rank competes with others for its core.
	Oversubscribed uint32
	// YieldsLeft counts down the yields of waits. At zero the engine must make the next, and look where the rank runs.
	YieldsLeft uint16
	// TimerSet is true while the background goroutine is due to take the lock, so that C may defer a receive.
	TimerSet bool
	// Waiters counts the blocked calls. While there are none, whoever has the lock will soon release it.
	Waiters int32
	// Epoch grows with whatever may make a communicator unfit: a revocation, a session's end, the engine's failure.
	Epoch uint64
	Polls uint64 // by the program; while it grows, the background goroutine keeps away

	Posted, Unexpected int // receives that wait for a message, and the reverse
	Pending            int // operations that advance only when somebody polls
	EagerLimit         int
	CreditBatch        int // the Link.Owed from which credit is due

	// Links is an array by proc.Peer.Index, with zero for a peer that has not been used. It moves when it grows.
	Links Address[Address[Link]]

	// The next frame in the rank's shared queue has come when the word at QueueFlag, if there is one, equals QueueSeq.
	QueueFlag Address[atomic.Uint32]
	QueueSeq  uint32
	// The first Rings of Inbound are the links whose In is in use.
	Rings   uint32
	Inbound [MostRings]Address[Link]
}

// Idle reports whether a poll would find nothing to do.
func (r *Rank) Idle() bool {
	if r.Work != 0 {
		return false
	}
	for _, link := range r.Inbound[:r.Rings] {
		if link.Pointer().In.Peek() != nil {
			return false
		}
	}
	return r.QueueFlag == 0 || r.QueueFlag.Pointer().Load() != r.QueueSeq
}

// IdleButForRings reports whether a poll would find nothing to do outside the rings.
func (r *Rank) IdleButForRings() bool {
	return r.Work == 0 && (r.QueueFlag == 0 || r.QueueFlag.Pointer().Load() != r.QueueSeq)
}

// A State is a Rank with the Go pointers that keep its links alive.
type State struct {
	Rank
	links []*Link
}

// Grow makes Links cover the given number of peers.
func (s *State) Grow(peers int) {
	if peers > len(s.links) {
		s.links = append(s.links, make([]*Link, peers-len(s.links))...)
		s.Links = Address[Address[Link]](unsafe.Pointer(&s.links[0]))
	}
}

// Link returns the link to the peer that has an index, and makes it on first use.
func (s *State) Link(index int) *Link {
	s.Grow(index + 1)
	if s.links[index] == nil {
		s.links[index] = &Link{Slow: NoRingOut | NoRingIn | Unused, Index: int32(index)}
	}
	return s.links[index]
}

// A Comm is the state of a communicator.
type Comm struct {
	// Epoch equals the rank's while messages may take the fast path: the communicator has been used, has no checker, and
	// is neither revoked nor freed. The other fields are set when C asks for the Comm.
	Epoch   uint64
	Context uint64 // of point-to-point messages
	Rank    int32
	Size    int32          // of the group that point-to-point ranks name
	Indexes Address[int32] // an array of proc.Peer.Index, by rank
	Segment uintptr        // the address of a coll.SharedSegment, while short collectives can run without a schedule
}

// UnexpectedCost is the memory that the matcher needs for an unexpected message, without its data.
const UnexpectedCost = 256

// Cost is the credit that an eager message takes: the memory that it needs while it waits for its receive.
func Cost(size int) int {
	if size <= bufpool.Smallest {
		return UnexpectedCost + bufpool.Smallest
	}
	return UnexpectedCost + 1<<bits.Len(uint(size-1))
}
