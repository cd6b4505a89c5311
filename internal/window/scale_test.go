package window

import (
	"errors"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/file"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/internal/testenv"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// A batchCounter counts what a rank sends to windows and files.
type batchCounter struct {
	p2p.Messenger
	batches int
}

func (c *batchCounter) SendActive(to *proc.Peer, kind p2p.Active, payload []byte) error {
	if kind == p2p.ToObject {
		c.batches++
	}
	return c.Messenger.SendActive(to, kind, payload)
}

func putByte(w *Window, rank int, value byte) error {
	return w.Do("Put", &Access{Kind: Put, Rank: rank, Count: 1, Type: datatype.Byte, Origin: datatype.FromBytes([]byte{value})})
}

func createBytes(world *comm.Comm, size int) (*Window, error) {
	return New(world, "Create", Spec{Flavor: Created, Base: unsafe.Pointer(&make([]byte, size)[0]), Size: size, Unit: 1}, nil)
}

// useEverything makes a communicator, a window and a file, and puts a byte at the next host under LockAll.
func useEverything(world *comm.Comm, path string) error {
	dup, err := world.Dup("Dup", nil)
	if err != nil {
		return err
	}
	w, err := New(dup, "Allocate", Spec{Flavor: Allocated, Size: 1, Unit: 1}, nil)
	if err != nil {
		return err
	}
	f, err := file.Open("Open", file.Kernel{}, dup, path, file.ReadWrite|file.Create, nil, nil)
	if err != nil {
		return err
	}
	err = errors.Join(
		w.LockAll("LockAll", 0), putByte(w, (dup.Rank()+2)%dup.Size(), 7), w.FlushAll("FlushAll", Remotely), w.UnlockAll("UnlockAll"),
		dup.Barrier("Barrier"),
	)
	if err == nil && w.Local()[0] != 7 {
		err = errors.New("the byte has not come")
	}
	return errors.Join(err, f.Close("Close"), w.Free("Free"), dup.Free())
}

func TestDupWindowFileAndLockAllCostARankNoMoreInALargerJob(t *testing.T) {
	cost := func(size int) (bytes uint64, batches int) {
		hosts := make([]string, size)
		for rank := range hosts {
			hosts[rank] = strconv.Itoa(rank / 2)
		}
		job, path := session.NewLocalJob(hosts, nil, nil), filepath.Join(t.TempDir(), "file")
		defer job.Stop()
		defer time.AfterFunc(time.Minute, func() { job.Fail(errors.New("the job hangs")) }).Stop()
		worlds, counters := make([]*comm.Comm, size), make([]batchCounter, size)
		for i, rank := range job {
			worlds[i] = session.OpenWorld(rank).World()
			rank.Engine.Lock()
			counters[i].Messenger, rank.Messenger.Messenger = rank.Messenger.Messenger, &counters[i]
			rank.Engine.Unlock()
		}
		const rounds = 3 // The first makes the links, and what a group keeps.
		bytes = ^uint64(0)
		for range rounds {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			var all sync.WaitGroup
			for _, world := range worlds {
				all.Go(func() {
					if err := useEverything(world, path); err != nil {
						t.Error(err)
						job.Fail(err)
					}
				})
			}
			all.Wait()
			runtime.ReadMemStats(&after)
			bytes = min(bytes, (after.TotalAlloc-before.TotalAlloc)/uint64(size))
		}
		for i := range counters {
			batches = max(batches, counters[i].batches/rounds)
		}
		return bytes, batches
	}
	bytes, batches := cost(32)
	moreBytes, moreBatches := cost(256)
	t.Logf("a rank of 32 allocates %d bytes and sends %d batches; of 256, %d and %d", bytes, batches, moreBytes, moreBatches)
	if moreBatches > batches || moreBytes > bytes*3/2 && !testenv.Race {
		t.Error("the cost grows with the job")
	}
}

func TestLargeWindowKnowsEachRanksOwnSize(t *testing.T) {
	mpitest.Run(t, largestSmall+2, func(t *testing.T, world *mpi.Comm) {
		w, err := New((*comm.Comm)(world), "Allocate", Spec{Flavor: Allocated, Size: 1 + world.Rank(), Unit: 1}, nil)
		if err != nil {
			t.Fatal(err)
		}
		for rank := range world.Size() {
			if got := w.target(rank); got.size != 1+rank || got.direct != (got.peer.Host == w.own.peer.Host) {
				t.Errorf("rank %d has %d bytes, which are mapped: %v", rank, got.size, got.direct)
			}
		}
		if err := w.Free("Free"); err != nil {
			t.Error(err)
		}
	}, mpitest.Hosts(3))
}

// These are the steps in lockall.go, with ranks 2 and 3 as X and Y.
func TestLazyLocksOvertakeExclusiveRequestsOnlyOnce(t *testing.T) {
	mpitest.Run(t, largestSmall+1, func(t *testing.T, world *mpi.Comm) {
		w, err := createBytes((*comm.Comm)(world), 1)
		if err != nil {
			t.Fatal(err)
		}
		me := world.Rank()
		if me < 2 {
			err = w.LockAll("LockAll", 0)
		}
		err = errors.Join(err, world.Barrier())
		switch me {
		case 0, 1:
			for w.own.control.lock.Load()&waitersBit == 0 {
				err = errors.Join(err, w.Sync("Sync"))
			}
			err = errors.Join(err, handshake(world, 1-me), putByte(w, 1-me, 1), handshake(world, 1-me), w.UnlockAll("UnlockAll"))
			for _, want := range []uint32{heldShared, closed} {
				err = errors.Join(err, w.LockAll("LockAll", 0))
				if got := w.target(1 - me).epoch.Load(); got != want {
					t.Errorf("the other rank's epoch is %d, want %d", got, want)
				}
				err = errors.Join(err, w.UnlockAll("UnlockAll"))
			}
		case 2, 3:
			err = errors.Join(err, w.Lock("Lock", LockExclusive, me-2, 0), putByte(w, me-2, 2), w.Unlock("Unlock", me-2))
		}
		if err = errors.Join(err, world.Barrier()); err != nil || me < 2 && w.Local()[0] != 2 {
			t.Errorf("the byte is %d, with error %v", w.Local()[0], err)
		}
		if err := w.Free("Free"); err != nil {
			t.Error(err)
		}
	})
}

func handshake(world *mpi.Comm, peer int) error {
	sent := mpi.Isend(world, []byte{0}, peer, 0)
	_, err := mpi.Recv(world, []byte{0}, peer, 0)
	_, sendErr := sent.Wait()
	return errors.Join(err, sendErr)
}
