package comm

import (
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/topo"
)

// neighbours returns the caller's, in the standard's order and with ProcNull off a grid's edge. It needs no lock,
// and the caller must not change them.
func (c *Comm) neighbours() (sources, destinations []int, err error) {
	if c.topology == nil {
		return nil, nil, errclass.New(errclass.Topology, "the communicator has no topology")
	}
	sources, destinations = c.topology.Neighbours(c.rank)
	return sources, destinations, nil
}

func (c *Comm) isCartesian() bool {
	_, ok := c.topology.(*topo.Grid)
	return ok
}
