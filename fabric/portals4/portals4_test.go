//go:build portals4 && cgo

package portals4_test

import (
	"bytes"
	"errors"
	"math"
	"os"
	"testing"

	"github.com/muster-mpi/muster/fabric/portals4"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/p2p/offload"
	"github.com/muster-mpi/muster/internal/p2p/p2ptest"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// opened is the endpoint of this process's rank.
var opened *portals4.Endpoint

func TestMain(m *testing.M) {
	offload.Register("portals4", func(job offload.Job) (_ offload.Fabric, err error) {
		opened, err = portals4.Open(job)
		return opened, err
	})
	os.Setenv("PTL_IFACE_NAME", "lo") // The reference implementation would take the first Ethernet interface.
	m.Run()
}

func overPortals(t *testing.T, ranks int, body func(*testing.T, *mpi.Comm), opts ...mpitest.Option) {
	mpitest.Run(t, ranks, body, append(opts, mpitest.Over(mpitest.TCP), mpitest.Setting("MUSTER_TRANSPORT", "portals4"))...)
}

func conform(t *testing.T, world *mpi.Comm) {
	p := (*comm.Comm)(world).Owner()
	p2ptest.Run(t, p.Engine, p.Table, p.Messenger)
}

func TestPortalsConforms(t *testing.T) { overPortals(t, p2ptest.Ranks, conform) }

func TestPortalsConformsWithLittleOverflowSpace(t *testing.T) {
	t.Setenv("PTL_LIM_MAX_UNEXPECTED_HEADERS", "4") // Only the reference implementation reads this.
	overPortals(t, p2ptest.Ranks, conform, mpitest.Setting("MUSTER_PORTALS4_OVERFLOW", "256K"))
}

// Rank 0 stays out of the messaging layer until its interface has refused messages, so that the layer takes none out of it.
func TestAFloodThatDisablesThePortalArrivesWholeAndInOrder(t *testing.T) {
	overPortals(t, 3, func(t *testing.T, world *mpi.Comm) {
		for range 3 {
			if world.Rank() != 0 {
				floodUntilTold(t, world)
				continue
			}
			takeFlood(t, world, 1, 0, 1)
			takeFlood(t, world, 2, 0, 1)
			stallUntilRefusal(world)
			for _, sender := range []int{1, 2} {
				must(t, mpi.Send(world, []byte{}, sender, 0))
				takeFlood(t, world, sender, 1, math.MaxInt)
			}
		}
	}, mpitest.Setting("MUSTER_PORTALS4_OVERFLOW", "256K"))
}

const floodSize = 10_000

// floodUntilTold ends with an empty message, whose tag is the count of the others.
func floodUntilTold(t *testing.T, world *mpi.Comm) {
	stop, sent := mpi.Irecv(world, []byte{}, 0, 0), 0
	var err error
	for stopped := false; err == nil && !stopped; sent++ {
		must(t, mpi.Send(world, pattern(3*sent+world.Rank(), floodSize), 0, 0))
		_, stopped, err = stop.Test()
	}
	must(t, errors.Join(err, mpi.Send(world, []byte{}, 0, sent)))
}

func takeFlood(t *testing.T, world *mpi.Comm, sender, first, end int) {
	got := make([]byte, floodSize)
	for i := first; i < end; i++ {
		status, err := mpi.Recv(world, got, sender, mpi.AnyTag)
		must(t, err)
		if status.Tag == i && i > 0 {
			return
		} else if status.Tag != 0 || !bytes.Equal(got, pattern(3*i+sender, floodSize)) {
			t.Fatalf("message %d from rank %d is missing, out of order or damaged", i, sender)
		}
	}
}

func stallUntilRefusal(world *mpi.Comm) {
	engine := (*comm.Comm)(world).Owner().Engine
	engine.Lock()
	defer engine.Unlock()
	opened.AwaitRefusal()
}
