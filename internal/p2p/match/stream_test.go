package match

import (
	"testing"

	"github.com/muster-mpi/muster/internal/p2p"
)

func TestReceiverFinishesAloneWhereverItsSenderStops(t *testing.T) {
	const pieces = 2*wireRoom + 1
	for polls := range pieces/wireRoom + 1 {
		n := newHost(t)
		x := n.transfer(0, pieces*pieceSize-5)
		n.step(0, 1)
		n.step(1, 0)
		for range polls {
			n.poll(0)
			for range wireRoom {
				n.step(0, 1)
			}
		}
		for n.poll(1) {
			continue
		}
		if !x.recv.Completed() || n.pathsTaken["read"] == 0 || x.send.Completed() {
			t.Errorf("after %d polls: received %v, sent %v, took %v", polls, x.recv.Completed(), x.send.Completed(), n.pathsTaken)
		}
		n.poll(0) // These pieces come too late, and the next receive has the same entry among the ids.
		next := n.transfer(0, 2*pieceSize)
		n.settle(n.step)
		x.mustHaveArrived(t)
		next.mustHaveArrived(t)
	}
}

func TestCheaperWayIsTakenAndAChangeIsNoticed(t *testing.T) {
	var c costs
	streams := func(stream, singleCopy timing) (count int) {
		for range 2 * longPeriod {
			if c.chooseStream() {
				count++
				c.stream.update(stream)
			} else {
				c.singleCopy.update(singleCopy)
			}
		}
		return count
	}
	near, far, kernel := timing{4, 100}, timing{20, 100}, timing{20, 100}
	for i, phase := range []struct {
		stream timing
		want   int
	}{{near, 2*longPeriod - 2}, {far, 2}, {near, 2*longPeriod - 2}} {
		streams(phase.stream, kernel)
		if got := streams(phase.stream, kernel); got != phase.want {
			t.Errorf("phase %d: %d streams, not %d", i, got, phase.want)
		}
	}
	c.stalls = mostStalls
	if got := streams(near, kernel); got != 2 {
		t.Errorf("%d streams from a sender that computes", got)
	}
}

func TestReceiversOfARankThatFansOutCopyForThemselves(t *testing.T) {
	for receives, wantReads := range []bool{true, false} {
		n := newNetwork(t, 3)
		n.sharesAHost = true
		for range receives {
			n.ranks[0].Recv(nil, p2p.Envelope{}, buffer(2*pieceSize))
		}
		for to := 1; to <= 2; to++ {
			n.ranks[to].Recv(nil, p2p.Envelope{}, buffer(2*pieceSize))
			n.ranks[0].Send(n.peers[to], p2p.Envelope{}, buffer(2*pieceSize), p2p.Standard)
		}
		n.settle(n.step)
		if n.pathsTaken["read"] > 0 != wantReads {
			t.Errorf("with %d receives of its own: took %v", receives, n.pathsTaken)
		}
	}
}
