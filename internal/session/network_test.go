package session_test

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/internal/testenv"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onHosts runs processes that use shared memory within each pretended host, and TCP between them.
func onHosts(t *testing.T, ranks, hosts int, body func(*testing.T, *mpi.Comm), opts ...mpitest.Option) {
	t.Helper()
	if !hasSharedMemory() {
		t.Skip("there is no shared-memory transport on " + runtime.GOOS)
	}
	mpitest.Run(t, ranks, body, append(opts, mpitest.Over(mpitest.SharedMemory), mpitest.Hosts(hosts))...)
}

func TestJobThatSharedMemoryCoversOpensNoPort(t *testing.T) {
	onHosts(t, 3, 1, func(t *testing.T, world *mpi.Comm) {
		check(t, world.Barrier())
		if listening, connected := testenv.NetworkSockets(); len(listening)+len(connected) > 0 {
			t.Errorf("there are sockets on %v and %v", listening, connected)
		}
	})
}

func TestJobOnOneHostListensOnLoopbackOnly(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, _ *mpi.Comm) {
		listening, _ := testenv.NetworkSockets()
		if len(listening) == 0 || slices.ContainsFunc(listening, func(a netip.Addr) bool { return !a.IsLoopback() }) {
			t.Errorf("the rank listens on %v", listening)
		}
	}, mpitest.Over(mpitest.TCP))
}

func TestOnlyRanksOfDifferentHostsUseTCP(t *testing.T) {
	onHosts(t, 3, 2, func(t *testing.T, world *mpi.Comm) {
		const neighbour, distant = 2, 1
		if world.Rank() != 0 {
			_, err := mpi.Recv(world, make([]byte, 1), 0, 0)
			check(t, err)
			_, err = mpi.Recv(world, make([]byte, 1), 0, 1) // Shutting down would make connections.
			check(t, err)
			return
		}
		for want, peer := range []int{neighbour, distant} {
			check(t, mpi.Ssend(world, []byte{1}, peer, 0))
			if _, connected := testenv.NetworkSockets(); min(len(connected), 1) != want {
				t.Errorf("after a message to rank %d there are connections from %v", peer, connected)
			}
		}
		check(t, mpi.Send(world, []byte{1}, neighbour, 1))
		check(t, mpi.Send(world, []byte{1}, distant, 1))
	}, mpitest.Setting("MUSTER_TCP_TIMEOUT", "1h"))
}

func TestFinalizationConnectsRanksOnlyAlongATree(t *testing.T) {
	mpitest.Run(t, 11, func(t *testing.T, world *mpi.Comm) {
		check(t, (*comm.Comm)(world).FinalizeBarrier("Close"))
		if _, connected := testenv.NetworkSockets(); world.Rank()%2 == 1 && len(connected) > 2 { // The dialler's duplicate may still be open.
			t.Errorf("a leaf has connections from %v", connected)
		}
	}, mpitest.Over(mpitest.TCP), mpitest.Setting("MUSTER_TCP_TIMEOUT", "1h"))
}

func TestCancelledWildcardReceiveIsWithdrawnFromBothTransports(t *testing.T) {
	onHosts(t, 3, 2, func(t *testing.T, world *mpi.Comm) {
		for _, size := range []int{8, 1 << 20} {
			for sender := 1; sender < world.Size(); sender++ {
				want := bytes.Repeat([]byte{byte(sender)}, size)
				untouched, got := make([]byte, size), make([]byte, size)
				if world.Rank() == 0 {
					request := mpi.Irecv(world, untouched, mpi.AnySource, 0)
					check(t, request.Cancel())
					if status, err := request.Wait(); err != nil || !status.Cancelled {
						t.Fatalf("the receive ended with %+v, %v", status, err)
					}
				}
				check(t, world.Barrier())
				if world.Rank() == sender {
					check(t, mpi.Send(world, want, 0, 0))
				}
				if world.Rank() != 0 {
					continue
				}
				status, err := mpi.Recv(world, got, mpi.AnySource, 0)
				if err != nil || status.Source != sender || !bytes.Equal(got, want) || slices.Max(untouched) != 0 {
					t.Errorf("%d bytes from rank %d went astray: %+v, %v", size, sender, status, err)
				}
			}
		}
	})
}

// outsideMPI lets one of two ranks keep busy, without calling MPI, until the other signals.
func outsideMPI(t *testing.T, world *mpi.Comm) (signal, compute func()) {
	name := make([]byte, 4096)
	if world.Rank() == 0 {
		name = []byte(t.TempDir() + "/signal")
		check(t, mpi.Ssend(world, name, 1, 0))
	} else {
		_, err := mpi.Recv(world, name, 0, 0)
		check(t, err)
		name = bytes.TrimRight(name, "\x00")
	}
	return func() { check(t, os.WriteFile(string(name), nil, 0o600)) }, func() {
		for _, err := os.Stat(string(name)); err != nil; _, err = os.Stat(string(name)) {
			continue
		}
	}
}

func TestSmallMessagesArriveWhileTheirSenderComputes(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		signal, compute := outsideMPI(t, world)
		for i := range 100 {
			if world.Rank() == 0 {
				check(t, mpi.Send(world, []int{i}, 1, 0))
			} else {
				_, err := mpi.Recv(world, []int{0}, 0, 0)
				check(t, err)
			}
		}
		if world.Rank() == 0 {
			compute()
		} else {
			signal()
		}
	}, mpitest.Over(mpitest.TCP), mpitest.Timeout(30*time.Second))
}

func TestCancelIsAnsweredByAPeerThatComputesWithNothingPending(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		signal, compute := outsideMPI(t, world)
		if world.Rank() == 0 {
			compute()
			return
		}
		for range 20 {
			request := mpi.Issend(world, []int{1}, 0, 1)
			check(t, request.Cancel())
			if status, err := request.Wait(); err != nil || !status.Cancelled {
				t.Errorf("the send ended with %+v, %v", status, err)
			}
		}
		signal()
	}, mpitest.Over(mpitest.TCP), mpitest.Timeout(30*time.Second))
}

func TestShutDownWaitsUntilThePeerHasHadEveryFrame(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		process, err := session.ThisProcess(os.Environ())
		check(t, err)
		engine := process.Engine
		deafened, awaitDeafness := outsideMPI(t, world)
		checked, awaitCheck := outsideMPI(t, world)
		if world.Rank() == 1 {
			engine.Lock()
			deafened()
			awaitCheck()
			engine.Unlock()
			return
		}
		awaitDeafness()
		check(t, mpi.Send(world, []int{1}, 1, 1))
		engine.Lock()
		defer engine.Unlock()
		flushed := process.Messenger.Drain(nil)
		engine.Progress()
		if flushed.Completed() {
			t.Error("the flush ended while the peer read nothing")
		}
		checked()
		_, err = flushed.Await()
		check(t, err)
	}, mpitest.Over(mpitest.TCP))
}

func TestMessagesAroundTheLimitsOfTCPArriveWholeInAnyLayout(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		for _, size := range []int{transport.MaxNetworkEager, transport.MaxNetworkEager + 1, 2*transport.MaxBulk + 3} {
			column := mpi.TypeOf[byte]().Vector(size, 1, 2)
			want, spread := make([]byte, size), make([]byte, 2*size)
			_, _ = rand.NewChaCha8([32]byte{}).Read(want)
			if world.Rank() == 1 {
				_, err := mpi.Recv(world, spread, 0, 0, mpi.As(column, 1))
				check(t, err)
				check(t, mpi.Ssend(world, spread, 0, 0, mpi.As(column, 1)))
				continue
			}
			check(t, mpi.Ssend(world, want, 1, 0))
			if _, err := mpi.Recv(world, spread, 1, 0); err != nil || !bytes.Equal(spread[:size], want) {
				t.Errorf("%d bytes came back changed: %v", size, err)
			}
		}
	}, mpitest.Over(mpitest.TCP))
}

func hasSharedMemory() bool { return slices.Contains(mpitest.Transports(), mpitest.SharedMemory) }
