package mpi_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
)

func TestMatchedProbeGivesEachMessageToOneGoroutine(t *testing.T) {
	const messages, goroutines, stopTag = 600, 6, 1
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			for i := range messages {
				buf := make([]int, 1+i*i%5000)
				buf[0] = i
				must.Do(t, mpi.Send(world, buf, 1, 0))
			}
			for range goroutines {
				sendOne(t, world, 0, 1, stopTag)
			}
			return
		}
		var seen [messages]atomic.Int32
		var group sync.WaitGroup
		for range goroutines {
			group.Go(func() {
				for {
					message, status, err := world.Mprobe(mpi.AnySource, mpi.AnyTag)
					n, _ := mpi.Count[int](status)
					buf := make([]int, n)
					if _, recvErr := mpi.Mrecv(message, buf); err != nil || recvErr != nil {
						t.Error(err, recvErr)
						return
					}
					if status.Tag == stopTag {
						return
					}
					seen[buf[0]].Add(1)
				}
			})
		}
		group.Wait()
		for i := range seen {
			if n := seen[i].Load(); n != 1 {
				t.Errorf("message %d was received %d times", i, n)
			}
		}
	})
}

func TestMatchedMessageIsHiddenAndReceivedOnce(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		if _, _, found, _ := world.Improbe(0, 1); found {
			t.Fatal("found a message before any was sent")
		}
		send := mpi.Isend(world, []int{1}, 0, 1)
		message, _, found, err := world.Improbe(0, 1)
		if _, visible, _ := world.Iprobe(0, 1); !found || err != nil || visible {
			t.Fatalf("found %v, error %v, still visible %v", found, err, visible)
		}
		if cancelled(t, send) {
			t.Error("a matched send was cancelled")
		}
		sendOne(t, world, 2, 0, 1)
		wantOne(t, world, 2, 0, 1)

		_, err = mpi.Mrecv(message, []string{""})
		must.Fail(t, err, mpi.ErrType, "Mrecv")
		buf := []int{0}
		r := mpi.Imrecv(message, buf)
		_, err = mpi.Mrecv(message, buf)
		must.Fail(t, err, mpi.ErrRequest, "already been received")
		must.Get(r.Wait())(t)
		if buf[0] != 1 {
			t.Errorf("got %d", buf[0])
		}
		_, err = mpi.Mrecv(mpi.Message{}, buf)
		must.Fail(t, err, mpi.ErrRequest, "null")
	})
}

func TestFirstIprobeSeesAMessageThatHasArrived(t *testing.T) {
	const others = 300
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		must.Do(t, world.Barrier())
		sent := newSignal(t, world)
		if world.Rank() == 0 {
			for tag := range others + 1 {
				sendOne(t, world, tag, 1, tag)
			}
			pause()
			sent.raise(t)
			return
		}
		sent.await(t)
		if status, found, err := world.Iprobe(0, others); !found || err != nil || status.Tag != others {
			t.Errorf("status %+v, found %v, error %v", status, found, err)
		}
		for tag := others; tag >= 0; tag-- {
			wantOne(t, world, tag, 0, tag)
		}
	})
}
