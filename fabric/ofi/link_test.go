//go:build ofi

package ofi_test

import (
	"bytes"
	"errors"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/fabric/ofi"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/window"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/rma"
)

// A spy counts a rank's accesses by kind, and can refuse to register memory or to have atomics.
type spy struct {
	transport.Fabric
	started [3]atomic.Int32
	refuses bool

	lacksAtomics bool
}

type spiedLink struct {
	transport.FabricLink
	spy *spy
}

func newSpy(t *testing.T) *spy {
	s, open := &spy{}, transport.OpenFabric
	t.Cleanup(func() { transport.OpenFabric = open })
	transport.OpenFabric = func(settings param.Values, peers int, oneHost bool) (_ transport.Fabric, err error) {
		s.Fabric, err = open(settings, peers, oneHost)
		return s, err
	}
	return s
}

func (s *spy) Dial(peer *proc.Peer) transport.FabricLink { return spiedLink{s.Fabric.Dial(peer), s} }

func (s *spy) Register(memory []byte, writable bool) (transport.Registration, error) {
	if s.refuses {
		return nil, errors.New("no memory can be locked")
	}
	return s.Fabric.Register(memory, writable)
}

func (s *spy) AtomicLimit(atomic transport.Atomic) int {
	if s.lacksAtomics {
		return 0
	}
	return s.Fabric.AtomicLimit(atomic)
}

func (l spiedLink) Start(a transport.Access) error {
	l.spy.started[a.Kind].Add(1)
	return l.FabricLink.Start(a)
}

func (s *spy) want(t *testing.T, reads, writes, updates int32) {
	t.Helper()
	must.Same(t, "the reads, writes and updates", []int32{s.started[0].Swap(0), s.started[1].Swap(0), s.started[2].Swap(0)},
		[]int32{reads, writes, updates})
}

var withAtomics = mpitest.Setting("MUSTER_OFI_ATOMICS", "on")

// exchange sends a long message to the other rank, puts one into its window, and gets that back.
func exchange(t *testing.T, world *mpi.Comm) {
	other := 1 - world.Rank()
	out, in := bytes.Repeat([]byte{byte(world.Rank()), 7, 9}, 1<<16), make([]byte, 3<<16)
	must.Get(mpi.Sendrecv(world, out, other, 0, in, other, 0))(t)
	win := must.Get(rma.Allocate[byte](world, len(out)))(t)
	back := make([]byte, len(out))
	must.Do(t, errors.Join(win.Fence(0), win.Put(out, other, 0), win.Fence(0), win.Get(back, other, 0), win.Fence(0)))
	if !bytes.Equal(in, win.Local()) || !bytes.Equal(back, out) || in[3] != byte(other) || in[len(in)-1] != 9 {
		t.Error("the data is wrong")
	}
	must.Do(t, win.Free())
}

func TestLongMessagesPutsAndGetsAreRemoteAccesses(t *testing.T) {
	s := newSpy(t)
	over(t, "tcp;ofi_rxm", 2, func(t *testing.T, world *mpi.Comm) {
		exchange(t, world)
		s.want(t, 2, 1, 0)
	})
}

func TestNoRemoteWriteGoesToMemoryThatOutlivesItsWindow(t *testing.T) {
	s := newSpy(t)
	over(t, "tcp;ofi_rxm", 2, func(t *testing.T, world *mpi.Comm) {
		other, back := 1-world.Rank(), []int{0}
		win := must.Get(rma.Create(world, []int{0}))(t)
		must.Do(t, errors.Join(win.Fence(0), win.Put([]int{7}, other, 0), win.Fence(0), win.Get(back, other, 0), win.Fence(0)))
		must.Same(t, "what came back", back, []int{7})
		s.want(t, 1, 0, 0)
		must.Do(t, win.Free())
	})
}

func TestMemoryThatCannotBeRegisteredTravelsInMessages(t *testing.T) {
	s := newSpy(t)
	s.refuses = true
	over(t, "tcp;ofi_rxm", 2, func(t *testing.T, world *mpi.Comm) {
		exchange(t, world)
		s.want(t, 0, 0, 0)
	}, withAtomics)
}

func TestEveryOriginUsesTheFabricsAtomicsIfOneDoes(t *testing.T) {
	s := newSpy(t)
	over(t, "tcp;ofi_rxm", 4, func(t *testing.T, world *mpi.Comm) {
		win := must.Get(rma.Allocate[int64](world, 1))(t)
		must.Do(t, win.Fence(0))
		must.Get(win.FetchAndOp(1, 0, 0, mpi.Sum))(t) // Rank 0 is the target, and rank 2 its neighbour.
		must.Do(t, win.Fence(0))
		s.want(t, 0, 0, 1)
		if world.Rank() == 0 {
			must.Same(t, "the counter", win.Local(), []int64{4})
		}
		must.Do(t, win.Free())
	}, withAtomics, mpitest.Hosts(2))
}

func TestWindowKeepsSharedMemoryIfTheFabricHasNoAtomics(t *testing.T) {
	newSpy(t).lacksAtomics = true
	over(t, "tcp;ofi_rxm", 2, func(t *testing.T, world *mpi.Comm) {
		win := must.Get(window.New((*comm.Comm)(world), "Allocate", window.Spec{Flavor: window.Allocated, Size: 8, Unit: 8}, nil))(t)
		if win.UsesFabricAtomics() {
			t.Error("the window has given up its direct accesses")
		}
		must.Do(t, win.Free("Free"))
	}, withAtomics)
}

func TestUnalignedElementIsRefusedToTheFabricsAtomics(t *testing.T) {
	over(t, "tcp;ofi_rxm", 2, func(t *testing.T, world *mpi.Comm) {
		unaligned := unsafe.Slice((*int64)(unsafe.Add(unsafe.Pointer(new([2]int64)), 4)), 1)
		win := must.Get(rma.Create(world, unaligned))(t)
		must.Do(t, win.Fence(0))
		must.Fail(t, win.Accumulate([]int64{1}, 0, 0, mpi.Sum), errclass.Disp, "MUSTER_OFI_ATOMICS")
		must.Do(t, errors.Join(win.Fence(0), win.Free()))
	}, withAtomics)
}

func TestDescriptorWakesARankThatSleeps(t *testing.T) {
	ofi.TrustTheDescriptor(t)
	over(t, "tcp;ofi_rxm", 2, func(t *testing.T, world *mpi.Comm) {
		for turn := range 200 {
			if turn%50 == world.Rank() {
				time.Sleep(20 * time.Millisecond) // The other rank's doorbell goes to sleep too.
			}
			must.Do(t, world.Barrier())
		}
		exchange(t, world)
	}, mpitest.Setting("MUSTER_SPIN", "0"))
}

// BenchmarkPingpong1M treats its buffers as fi_pingpong does: it sends from one that never changes, and receives into
// another. An operation is a round trip.
func BenchmarkPingpong1M(b *testing.B) {
	for provider, domain := range domains {
		b.Run(provider, func(b *testing.B) {
			mpitest.Benchmark(b, 2, func(world *mpi.Comm, loop func() bool) (err error) {
				out, in, other := bytes.Repeat([]byte{1}, 1<<20), make([]byte, 1<<20), 1-world.Rank()
				for loop() && err == nil {
					for turn := range 2 {
						if turn == world.Rank() {
							err = errors.Join(err, mpi.Send(world, out, other, 0))
						} else {
							_, failure := mpi.Recv(world, in, other, 0)
							err = errors.Join(err, failure)
						}
					}
				}
				return err
			}, mpitest.Over("ofi"), mpitest.Setting("MUSTER_OFI_PROVIDER", provider), mpitest.Setting("MUSTER_OFI_DOMAIN", domain))
		})
	}
}
