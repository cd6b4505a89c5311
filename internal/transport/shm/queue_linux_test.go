package shm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

// crowded is the size of a host on which rings must be earned.
const crowded = fewNeighbours + 1

// withoutRings makes a rank's peers stay in its queue.
func (r *rank) withoutRings() *rank {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	for place := range r.ringOwners {
		r.ringOwners[place] = &link{}
	}
	return r
}

func TestQueueKeepsOrderWhenItsCountersWrap(t *testing.T) {
	world := newWorld(crowded)
	reader, writer := startRank(t, world, 0).withoutRings(), startRank(t, world, 1)
	start := fastpath.Position{Cells: math.MaxUint32 - 700, Bulk: math.MaxUint32 - 64*3000 + 1}
	reader.await("the start", func() bool {
		reader.reader = queueReader{start, start}
		reader.inbox.head.Store(start.Word())
		reader.inbox.tail.Store(start.Word())
		for back := range uint32(queueCells) {
			reader.inbox.cell(start.Cells - 1 - back).seq.Store(start.Cells - back)
		}
		reader.showQueue()
		return true
	})
	writer.send(writer.dialRank(reader), reader, 0, 1500)
}

func TestCellOfALivingWriterIsNotVoidedForADeadOneThatWantedIt(t *testing.T) {
	world := newWorld(crowded)
	reader, slow := startRank(t, world, 0), startRank(t, world, 1)
	l := slow.dialRank(reader)
	if !reader.inbox.abandon(noteOf(0)) || reader.inbox.isWritten(0) {
		t.Fatal("a cell that nobody had claimed was voided")
	}
	l.Reserve(0)
	if reader.inbox.abandon(noteOf(0)) {
		t.Fatal("the note was settled while the cell was being written")
	}
	l.Commit(0, transport.Header{})
	if !reader.inbox.abandon(noteOf(0)) {
		t.Error("the note was not settled afterwards")
	}
	reader.await("the frame", func() bool { return reader.received[1] == 1 })
}

func TestAlertReachesAnIdleReaderFromBehindAnUnfinishedCell(t *testing.T) {
	world := newWorld(crowded)
	reader := startRank(t, world, 0)
	slow, quick := startRank(t, world, 1).dialRank(reader), startRank(t, world, 2).dialRank(reader)
	slow.Reserve(0)
	quick.trySend(0)
	quick.Alert()
	time.Sleep(20 * time.Millisecond)
	slow.Commit(0, transport.Header{})
	reader.awaitAsleep("the frame", func() bool { return reader.received[2] == 1 })
}

func TestBulkBytesOfDeadWritersAreFreed(t *testing.T) {
	world := newWorld(crowded)
	reader := startRank(t, world, 0).withoutRings()
	for i, ok := 2, true; ok; i++ {
		dying := startRank(t, world, i)
		_, ok = dying.dialRank(reader).Reserve(transport.MaxPayload)
		dying.stop()
	}
	writer := startRank(t, world, 1)
	l := writer.dialRank(reader)
	reader.await("room", func() bool {
		_, ok := l.Reserve(transport.MaxPayload)
		return ok
	})
}

const writerVariable = "MUSTER_TEST_QUEUE_WRITER"

// TestWriterProcess is the body of the processes that the next test starts.
func TestWriterProcess(t *testing.T) {
	var self, frames int
	var hangs bool
	if _, err := fmt.Sscan(os.Getenv(writerVariable), &self, &frames, &hangs); err != nil {
		t.Skip("it is run by another test")
	}
	world := newWorld(crowded)
	r := startRank(t, world, self)
	l := r.dial(world[0], os.Getenv(writerVariable+"_TO"))
	r.Engine.Lock()
	defer r.Engine.Unlock()
	for n := 0; n < frames; n++ {
		for !l.trySend(n) && !l.dead.Load() {
			r.Engine.Relax()
		}
		if l.dead.Load() {
			return
		}
	}
	for ok := false; hangs && !ok; {
		_, ok = l.Reserve(1000)
	}
	if hangs {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
	}
}

func TestFramesOfManyProcessesSurviveWritersThatAreKilled(t *testing.T) {
	const frames = 10_000
	for _, rings := range []bool{false, true} {
		reader := startRank(t, newWorld(crowded), 0)
		if !rings {
			reader.withoutRings()
		}
		start := func(rank, frames int, diesInACell bool) *exec.Cmd {
			writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestWriterProcess$", "-test.timeout=60s")
			writer.Env = append(os.Environ(), fmt.Sprint(writerVariable, "=", rank, frames, diesInACell), writerVariable+"_TO="+reader.Address())
			if err := writer.Start(); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = writer.Wait() })
			return writer
		}
		for rank := 1; rank <= 4; rank++ {
			start(rank, frames, false)
		}
		start(5, 0, true)
		start(6, 500, true)
		for rank := 7; rank <= 8; rank++ { // These die wherever they happen to be.
			writer := start(rank, math.MaxInt32, false)
			reader.await("a writer's frames", func() bool { return reader.received[rank] > 1000 })
			_ = writer.Process.Kill()
		}
		reader.await("the end of every writer", func() bool { return len(reader.lost) == 8 })
		reader.stop()
		for rank, want := range map[int]int{1: frames, 2: frames, 3: frames, 4: frames, 5: 0, 6: 500} {
			if got := reader.received[rank]; got != want {
				t.Errorf("rings %v: %d frames of rank %d, not %d", rings, got, rank, want)
			}
		}
	}
}

func TestSleeperIsWokenThoughAWriterStoppedBeforeItRang(t *testing.T) {
	world := newWorld(crowded)
	reader, writer := startRank(t, world, 0), startRank(t, world, 1)
	l := writer.dialRank(reader)
	writer.send(l, reader, 0, 1)
	reader.await("sleep", reader.Arm)
	reader.inbox.asleep.Store(0) // As another writer does before it rings.
	l.trySend(1)
	reader.awaitAsleep("the frame", func() bool { return reader.received[1] == 2 })
}

func TestFramesOfTheRaisedEagerLimitAlwaysFindRoom(t *testing.T) {
	for _, rings := range []bool{false, true} {
		world := newWorld(2)
		reader, writer := startRank(t, world, 0), startRank(t, world, 1)
		if !rings {
			reader.withoutRings()
		}
		reader.await("the start", func() bool {
			reader.Receiver = discarder{reader}
			return true
		})
		l, random := writer.dialRank(reader), rand.New(rand.NewPCG(1, 2))
		for n := range 2000 {
			size := []int{random.IntN(raisedEagerLimit), raisedEagerLimit + fastpath.LineSize}[n%2]
			if _, ok := l.Reserve(size); !ok {
				t.Fatalf("rings %v: no room for frame %d, of %d bytes, though all have been read", rings, n, size)
			}
			l.Commit(0, transport.Header{})
			reader.await("the frame", func() bool { return true })
		}
	}
}

type discarder struct{ *rank }

func (discarder) Deliver(*proc.Peer, transport.Kind, transport.Header, []byte) {}
