package shm

import (
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
)

// startRank returns a rank of a job of two that is never told of a death, and the function that ends it.
func startRank(t *testing.T, world []*proc.Peer, rank int) (*Transport, func()) {
	memory, err := Listen()
	if err != nil {
		t.Fatal(err)
	}
	engine := progress.New(progress.SharedProcess, 0)
	stop := sync.OnceFunc(func() {
		engine.Stop(errors.New("stopped"))
		memory.Close()
	})
	t.Cleanup(stop)
	engine.Lock()
	defer engine.Unlock()
	memory.Start(Config{Engine: engine, Table: proc.NewTable(world, rank), DeathGrace: time.Hour})
	return memory, stop
}

func (t *Transport) dialRank(test *testing.T, rank int, address string) *link {
	t.Engine.Lock()
	defer t.Engine.Unlock()
	l, err := t.Dial(t.Table.World[rank], address)
	if err != nil {
		test.Fatal(err)
	}
	return l.(*link)
}

// await repeats a check, with the lock held, until it holds.
func (t *Transport) await(test *testing.T, what string, holds func() bool) {
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		t.Engine.Lock()
		ok := holds()
		t.Engine.Unlock()
		if ok {
			return
		}
	}
	test.Fatalf("waited in vain for %s", what)
}

func openDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	return len(entries)
}

func TestDescriptorsOfAnEndedPeerAreReleasedBeforeItsDeathIsReported(t *testing.T) {
	world := proc.NewJob("test", []string{"", ""})
	survivor, _ := startRank(t, world, 0)
	before := openDescriptors(t)
	other, stop := startRank(t, world, 1)
	survivor.dialRank(t, 1, other.Address())
	other.dialRank(t, 0, survivor.Address())
	survivor.await(t, "the ring", func() bool { return len(survivor.inbound) == 1 })
	stop()
	survivor.await(t, "the descriptors", func() bool { return openDescriptors(t) <= before })
}

func TestLinkToAPeerWithAFullBacklogWaitsWithoutTheLock(t *testing.T) {
	const address = "test-of-a-full-backlog"
	memory, _ := startRank(t, proc.NewJob("test", []string{"", ""}), 0)
	listener, err := listenAt(memory.Address() + address)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	raw, _ := listener.SyscallConn()
	_ = raw.Control(func(fd uintptr) { err = unix.Listen(int(fd), 0) })
	for err == nil {
		var socket int
		socket, err = connectWithFlags(memory.Address()+address, unix.SOCK_NONBLOCK)
		defer unix.Close(socket)
	}
	l := memory.dialRank(t, 1, memory.Address()+address)
	hasRoom := func() bool {
		_, ok := l.Reserve(8)
		return ok
	}
	memory.await(t, "a link that takes no frames", func() bool { return !hasRoom() })
	accepted, _, err := acceptOwn(listener)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(accepted)
	memory.await(t, "room", hasRoom)
}
