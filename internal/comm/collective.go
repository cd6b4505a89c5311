package comm

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
)

// Barrier returns once every rank has called it.
func (c *Comm) Barrier(op string) error {
	if err := c.enter(); err != nil {
		return c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	size := len(c.members)
	for step := 1; step < size; step *= 2 {
		to, from := (c.rank+step)%size, (c.rank-step+size)%size
		envelope := p2p.Envelope{Context: c.context + collectiveContext, Source: int32(c.rank)}
		c.process.Messenger.Send(c.members[to], envelope, datatype.Buffer{}, p2p.Standard).Drop()
		envelope.Source = int32(from)
		r := c.process.Messenger.Recv(c.members[from], envelope, datatype.Buffer{})
		r.Site = c.Site(op)
		if _, err := r.Await(); err != nil {
			return err
		}
	}
	return nil
}
