package shm

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/proc"
)

// crowd returns a rank that every other one has sent frames to, in turns as in an all-to-all.
func crowd(t testing.TB, size, rounds int) (*rank, []*link) {
	world := newWorld(size)
	reader := startRank(t, world, 0)
	var links []*link
	for i := 1; i < size; i++ {
		links = append(links, startRank(t, world, i).dialRank(reader))
	}
	for n := range rounds {
		for _, l := range links {
			l.t.Receiver.(*rank).send(l, reader, n, n+1)
		}
	}
	return reader, links
}

func TestEveryPairOfASmallHostHasARingFromItsSecondFrame(t *testing.T) {
	if reader, links := crowd(t, 5, 2); len(reader.rings) != len(links) {
		t.Errorf("%d rings for %d peers", len(reader.rings), len(links))
	}
}

func TestOnlyBusyPeersOfALargeHostEarnRingsAndOnlySoMany(t *testing.T) {
	const rounds = 40
	reader, links := crowd(t, 64, rounds)
	if len(reader.rings) != 0 {
		t.Errorf("an all-to-all earned %d rings, which each idle poll looks at", len(reader.rings))
	}
	for i, l := range links[:fastpath.MostRings+4] {
		l.t.Receiver.(*rank).send(l, reader, rounds, rounds+3*framesForRing)
		if want := min(i+1, fastpath.MostRings); len(reader.rings) != want || int(reader.fast.Rings) != want {
			t.Fatalf("%d rings after %d busy peers", len(reader.rings), i+1)
		}
	}
}

func BenchmarkIdlePoll(b *testing.B) {
	for _, size := range []int{2, 16, 32, 128} {
		b.Run(fmt.Sprint(size, "ranks"), func(b *testing.B) {
			reader, _ := crowd(b, size, 40)
			reader.Engine.Lock()
			defer reader.Engine.Unlock()
			for b.Loop() {
				reader.Engine.Progress()
			}
			b.ReportMetric(float64(len(reader.rings)), "rings")
		})
	}
}

func TestLinksHoldNoDescriptorsOrGoroutines(t *testing.T) {
	world := newWorld(8)
	var ranks []*rank
	for i := range world {
		ranks = append(ranks, startRank(t, world, i))
	}
	descriptors, goroutines := openDescriptors(t), runtime.NumGoroutine()
	for _, from := range ranks {
		for _, to := range ranks {
			if from != to {
				from.send(from.dialRank(to), to, 0, 3)
			}
		}
	}
	ranks[0].await("as few descriptors and goroutines as before", func() bool {
		return openDescriptors(t) <= descriptors && runtime.NumGoroutine() <= goroutines
	})
}

func TestPortRingAndMappingsOfAnEndedJobAreUsedAgain(t *testing.T) {
	parent := startRank(t, newWorld(1), 0)
	for job := range 2 {
		child := startRank(t, proc.NewJob(fmt.Sprint("child", job), make([]string, 2)), 1)
		parent.Engine.Lock()
		peer := parent.Table.Admit(child.Table.Self.Job, 1, "")
		clear(parent.received)
		clear(parent.lost)
		parent.Engine.Unlock()
		child.Engine.Lock()
		toParent := child.Table.Admit("test", 0, "")
		child.Engine.Unlock()
		parent.dial(peer, child.Address())
		l := child.dial(toParent, parent.Address())
		child.send(l, parent, 0, 100-50*job)
		if l.out.portIndex != 0 || l.out.ring == nil || parent.ringOwners[1] != nil {
			t.Errorf("job %d has port %d, and no ring or another", job, l.out.portIndex)
		}
		child.stop()
		parent.await("the loss", func() bool { return parent.lost[1] })
		if maps, _ := os.ReadFile("/proc/self/maps"); strings.Contains(string(maps), string(child.token[:])) {
			t.Errorf("job %d is still mapped", job)
		}
	}
}

func TestPortsBeyondTheFirstMappingAreReached(t *testing.T) {
	world := newWorld(2)
	reader, writer := startRank(t, world, 0), startRank(t, world, 1)
	const taken = 1000
	for i := range taken {
		reader.inbox.ports[i].state.Store(portTaken)
	}
	l := writer.dialRank(reader)
	writer.send(l, reader, 0, 20)
	if l.out.portIndex != taken || l.out.ring == nil {
		t.Errorf("port %d, ring %v", l.out.portIndex, l.out.ring != nil)
	}
}

func TestFramesForAPeerThatHasEndedAreTakenUntilItIsLost(t *testing.T) {
	world := newWorld(2)
	survivor, other := startRank(t, world, 0), startRank(t, world, 1)
	other.stop()
	l := survivor.dialRank(other)
	survivor.await("room", func() bool { return l.trySend(0) })
	survivor.await("the loss", func() bool { return survivor.lost[1] })
}

func TestOnlyThePeersOwnMemfdIsOpenedThroughProc(t *testing.T) {
	r := startRank(t, newWorld(1), 0)
	for _, fd := range []int{0, r.fd, r.bellFD} {
		if opened, err := openMemfd(os.Getpid(), fd, inboxName(r.token)); err == nil {
			unix.Close(opened)
			t.Errorf("descriptor %d passed for the inbox", fd)
		}
	}
}

func TestLinkToAPeerWithAFullBacklogWaitsWithoutTheLock(t *testing.T) {
	world := newWorld(2)
	writer := startRank(t, world, 0)
	late, err := Listen() // It accepts nothing before Start.
	if err != nil {
		t.Fatal(err)
	}
	raw, _ := late.listener.SyscallConn()
	_ = raw.Control(func(fd uintptr) { err = unix.Listen(int(fd), 0) })
	for err == nil {
		socket, _ := newSocket(unix.SOCK_STREAM)
		defer unix.Close(socket)
		err = unix.Connect(socket, socketName(string(late.token[:])))
	}
	l := writer.dial(world[1], strings.Replace(late.Address(), " "+strconv.Itoa(os.Getpid())+" ", " 0 ", 1))
	writer.await("a link that takes no frames", func() bool { return !l.trySend(0) })
	reader := start(t, late, world, 1)
	writer.send(l, reader, 0, 3)
}
