package comm

import "github.com/muster-mpi/muster/internal/proc"

// Peers returns the processes that the ranks of point-to-point calls name. The caller must not change the slice.
func (c *Comm) Peers() []*proc.Peer { return c.peers }
