//go:build portals4 && cgo

package portals4

import (
	"time"

	"github.com/muster-mpi/muster/internal/p2p/offload"
)

// The tests are outside the package because they need mpi, which imports it.

type Endpoint = endpoint

var Open = open

const (
	LongestInline, ShortestAttached = longestInline, shortestAttached
	GarbledSize, LargestDatagram    = garbledSize, largestDatagram
	LongestPause                    = longestPause
)

func (e *endpoint) Failure() error { return e.failure }
func (e *endpoint) Lingering() int { return len(e.lingering) }
func (e *endpoint) OverUDP() bool  { return e.overUDP }

// Pause is zero unless the put to rank 0 has been refused.
func (e *endpoint) Pause() time.Duration { return e.links[0].pause }

// AwaitRefusal returns when the interface has refused another message.
func (e *endpoint) AwaitRefusal() {
	for before := e.drops; e.drops == before; e.noticeDrops() {
		time.Sleep(time.Millisecond)
	}
}

// LoseAPut starts a put whose datagram is lost, and which is overdue at once.
func (e *endpoint) LoseAPut(op offload.Op) {
	o := e.begin(op, putting, []byte{0})
	o.link, e.timeout = &e.links[0], 0
	e.startClock(o)
}
