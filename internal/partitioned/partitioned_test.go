package partitioned

import (
	"testing"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/rank"
)

func TestPairingVisitsOnlyEarlierRequestsWithTheSameEnvelope(t *testing.T) {
	r := rank.New(rank.Config{Table: proc.NewTable(proc.NewJob("alone", []string{""}), 0)})
	defer r.Engine.Stop(nil)
	r.Engine.Lock()
	defer r.Engine.Unlock()
	c := &Comm{Owner: r, Peers: r.Table.World}
	send := func(tag int) *Request {
		return c.InitLocked(errclass.Site{Direction: errclass.To, Tag: tag}, datatype.FromBytes(nil), 1)
	}
	freed, first, other, second, third := send(1), send(1), send(2), send(1), send(1)
	(*starter)(freed).Free()
	second.proposeInOrder()
	if freed.proposed || !first.proposed || !second.proposed || third.proposed || other.proposed {
		t.Error("the pairing did not begin for just the first two requests with the tag")
	}
	if queue := c.unpaired[third.site]; len(queue) != 1 || queue[0] != third {
		t.Errorf("the next pairing with the tag must visit %d requests", len(queue))
	}
	third.proposeInOrder()
	(*starter)(other).Free()
	if len(c.unpaired) != 0 {
		t.Errorf("%d queues are left", len(c.unpaired))
	}
}
