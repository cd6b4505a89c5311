package tcp

import (
	"bytes"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/transport"
)

func TestOnlyPairsThatTalkAreConnected(t *testing.T) {
	job := start(newJob(t, "job", 3)...)
	job[2].send(t, 0, 0, nil)
	job[0].received(t, 1)
	for i, want := range []int{1, 0, 1} {
		job[i].locked(func() {
			if got := len(job[i].connected); got != want {
				t.Errorf("rank %d has %d connections, want %d", i, got, want)
			}
		})
	}
}

func TestRanksThatDialAtOnceShareOneConnectionAndLoseNothing(t *testing.T) {
	const size, each = 8, 3
	for round := range 5 {
		job := newJob(t, "job", size)
		if round%2 == 1 {
			encrypted(job)
		}
		for i, addresses := range job[0].contacts {
			job[0].contacts[i] = append(addresses, addresses...)
		}
		start(job...)
		var senders sync.WaitGroup
		for i, r := range job {
			senders.Go(func() {
				for n := range size * each {
					if peer := n / each; peer != i {
						r.locked(func() { trySend(r.to(peer), i, []byte{byte(n % each)}) })
					}
				}
			})
		}
		senders.Wait()
		for i, r := range job {
			var next [size]byte
			for _, f := range r.received(t, (size-1)*each) {
				if f.payload[0] != next[f.header.Tag] {
					t.Fatalf("rank %d got frame %d of rank %d out of turn", i, f.payload[0], f.header.Tag)
				}
				next[f.header.Tag]++
			}
			r.locked(func() {
				if len(r.connected) != size-1 || r.lost != nil {
					t.Errorf("rank %d has %d connections and the loss %v", i, len(r.connected), r.lost)
				}
			})
		}
		for _, r := range job {
			r.stop()
		}
	}
}

func TestGatheredFramesLeaveThoughTheSenderNeverCallsAgain(t *testing.T) {
	plainAndEncrypted(t, 2, func(t *testing.T, job []*rank) {
		start(job...)
		job[0].send(t, 1, 0, nil)
		job[1].received(t, 1)
		sent := 1
		job[0].await(t, "a burst to be gathered", func() bool {
			l := job[0].to(1)
			for i := 0; i < 50 && trySend(l, sent, nil); i++ {
				sent++
			}
			return l.isGathered
		})
		job[1].received(t, sent)
	})
}

func TestFirstFramesOfABurstAndThoseAfterAPauseAreWrittenAtOnce(t *testing.T) {
	job := start(newJob(t, "job", 2)...)
	job[0].send(t, 1, 0, nil)
	job[1].received(t, 1)
	job[0].locked(func() {
		job[0].Poll()
		for i := range 5 * framesBeforeGathering {
			if l := job[0].to(1); !trySend(l, i, nil) || len(l.outbox) != 0 {
				t.Errorf("frame %d was held back", i)
			}
			if (i+1)%framesBeforeGathering == 0 {
				time.Sleep(2 * longestPause)
			}
		}
	})
}

func TestBulkFramesKeepTheirTurnAmongPlainOnes(t *testing.T) {
	plainAndEncrypted(t, 2, func(t *testing.T, job []*rank) {
		start(job...)
		var want []byte
		for i, size := range []int{1, 7, transport.BulkPiece + 3, 100_001, transport.MaxBulk, transport.MaxBulk - 1, 64, 1 << 20} {
			data := noise(size, byte(i))
			job[0].await(t, "room", func() bool { return job[0].to(1).SendZeroCopy(2, transport.Header{Label: uint64(i)}, data) })
			job[0].send(t, 1, i, []byte("between"))
			want = append(append(want, data...), "between"...)
		}
		job[0].await(t, "the acknowledgement", job[0].links[job[0].Table.World[1]].Acknowledged)
		var got []byte
		for _, f := range job[1].received(t, 0) {
			got = append(got, f.payload...)
		}
		if !bytes.Equal(got, want) {
			t.Errorf("got %d bytes that are not the %d that were sent", len(got), len(want))
		}
	})
}

// fill sends until the link's socket is full, and returns the number of frames.
func fill(l *link) (frames int) {
	for payload := make([]byte, transport.MaxPayload); trySend(l, 0, payload); {
		frames++
	}
	return frames
}

func TestLinkIsAcknowledgedOnlyWhenThePeerHasEverything(t *testing.T) {
	plainAndEncrypted(t, 2, func(t *testing.T, job []*rank) {
		start(job...)
		job[0].send(t, 1, 0, nil)
		job[1].received(t, 1)
		sent := 1
		job[1].locked(func() {
			job[0].locked(func() {
				sent += fill(job[0].to(1))
				if job[0].to(1).Acknowledged() {
					t.Error("the link is acknowledged while its peer reads nothing")
				}
			})
		})
		job[0].await(t, "the acknowledgement", func() bool { return job[0].to(1).Acknowledged() })
		job[0].stop()
		if got := len(job[1].received(t, 0)); got != sent {
			t.Errorf("the peer has %d of %d frames", got, sent)
		}
	})
}

func TestEndedPeerIsNamedWithItsHostAfterItsLastFrame(t *testing.T) {
	plainAndEncrypted(t, 2, func(t *testing.T, job []*rank) {
		start(job...)
		job[1].send(t, 0, 0, nil)
		job[0].received(t, 1)
		job[0].locked(func() {
			job[1].send(t, 0, 1, []byte("last words"))
			job[1].stop()
			for l := job[0].to(1); l.state != writeFailed; {
				trySend(l, 0, nil)
				l.Alert()
			}
		})
		if job[0].wantLoss(t, "rank 1 ", "host node1", "has ended") {
			t.Error("the end of one peer failed the whole rank")
		}
		job[0].received(t, 2)
	})
}

func TestPeerThatEndsBeforeAnyContactIsNoticedIfWatched(t *testing.T) {
	job := newJob(t, "job", 2)
	job[0].Timeout, job[0].watched = 2*time.Second, job[0].Table.World[1:]
	job[0].contacts[1] = []netip.AddrPort{deafAddress(t)}
	start(job[0])
	if job[0].wantLoss(t, "rank 1 ", "host node1", "refused") {
		t.Error("a peer that may just have finished failed the whole rank")
	}
}

// A rank whose lock is held, or which has not started, looks from outside like a stopped process.
func TestPeerThatReadsNothingIsNotLost(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	job := newJob(t, "job", 4)
	job[0].Timeout, job[0].watched = timeout, job[0].Table.World[3:]
	start(job[:3]...)
	const idle, flooded, neverMet = 1, 2, 3
	for _, peer := range []int{idle, flooded} {
		job[0].send(t, peer, 0, nil)
		job[peer].received(t, 1)
	}
	sent := 1
	job[flooded].locked(func() {
		for range 20 {
			job[0].locked(func() { sent += fill(job[0].to(flooded)) })
			time.Sleep(timeout / 10)
		}
	})
	job[flooded].received(t, sent)
	start(job[neverMet])
	job[neverMet].send(t, 0, 0, nil)
	job[0].received(t, 1)
	job[0].locked(func() {
		if job[0].lost != nil {
			t.Error(job[0].lost)
		}
	})
}

func TestIPv6CarriesFrames(t *testing.T) {
	listening, err := Listen([]Address{{"lo", netip.MustParsePrefix("::1/128")}}, param.PortRange{}, newKey())
	if err != nil {
		t.Skipf("this system has no IPv6: %v", err)
	}
	job := newJob(t, "job", 2)
	job[1].Close()
	listening.Config = job[1].Config
	job[1].Transport, job[1].contacts[1] = listening, listening.Addresses()
	job[1].keys[1] = listening.PublicKey()
	start(job...)
	job[0].send(t, 1, 0, nil)
	job[1].received(t, 1)
}
