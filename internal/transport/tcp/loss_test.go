package tcp

import (
	"bytes"
	"net/netip"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/transport"
)

func TestClosedLinkWritesNoMoreOfAFrameIntoItsPlace(t *testing.T) {
	job := start(newJob(t, "job", 2)...)
	half := bytes.Repeat([]byte{1}, 64)
	write := func(data []byte) {
		l := job[0].to(1)
		l.outbox = append(l.outbox, data...)
		l.flush()
	}
	job[0].locked(func() {
		job[0].to(1).putHeader(frameHeader{2 * len(half), formBulk, 2, transport.Header{Label: 1}})
		write(half)
	})
	job[1].await(t, "half a frame", func() bool { return bytes.HasPrefix(job[1].place, half) })
	job[1].locked(job[1].links[job[1].Table.World[0]].Close)
	job[0].locked(func() { write(half) })
	job[0].wantLoss(t, "has ended")
	job[1].locked(func() {
		if rest := job[1].place[len(half):]; bytes.Contains(rest, half[:1]) {
			t.Errorf("the rest of the place holds %v", rest)
		}
	})
}

func TestLinkWithinAHostIsNotProbed(t *testing.T) {
	job := start(newJob(t, "job", 2)...)
	job[0].send(t, 1, 0, nil)
	job[1].received(t, 1)
	for i, r := range job {
		r.locked(func() {
			if must(unix.GetsockoptInt(r.to(1-i).socket, unix.SOL_SOCKET, unix.SO_KEEPALIVE)) != 0 {
				t.Errorf("rank %d probes its own host", i)
			}
		})
	}
}

func TestUnreachablePeerIsFatalToATolerantRankUnlessItIsDeclaredDead(t *testing.T) {
	for _, declared := range []bool{false, true} {
		job := newJob(t, "job", 2)
		r := job[0]
		r.Timeout, r.contacts[1] = 200*time.Millisecond, []netip.AddrPort{deafAddress(t)}
		r.Tolerant = true
		start(r)
		r.locked(func() {
			trySend(r.to(1), 0, nil)
			if declared {
				r.Table.MarkLost(r.Table.World[1], errclass.ProcAborted)
			}
		})
		if !declared {
			if !r.wantLoss(t, "cannot be reached") {
				t.Error("the rank goes on without a peer that may be alive")
			}
			continue
		}
		r.await(t, "the dialling to end", func() bool { return r.to(1).state == ended })
		time.Sleep(2 * r.Timeout)
		r.locked(func() {
			if failure := r.Engine.Failure(); failure != nil {
				t.Error(failure)
			}
		})
	}
}
