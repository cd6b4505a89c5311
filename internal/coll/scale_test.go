package coll_test

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/testenv"
)

// A meter counts the bytes that a rank sends, and its messages to other hosts.
type meter struct {
	p2p.Messenger
	host           string
	bytes, offHost int
}

func (m *meter) count(to *proc.Peer, buf datatype.Buffer) {
	m.bytes += buf.Size()
	if to.Host != m.host {
		m.offHost++
	}
}

func (m *meter) TrySend(to *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) bool {
	sent := m.Messenger.TrySend(to, envelope, buf)
	if sent {
		m.count(to, buf)
	}
	return sent
}

func (m *meter) Send(to *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer, mode p2p.Mode) *request.Request {
	m.count(to, buf)
	return m.Messenger.Send(to, envelope, buf, mode)
}

// A cost is the most that any rank spends, but offHost is the sum over all.
type cost struct{ rounds, sent, scratch, offHost int }

// costOf runs a trial, checks its results and counts.
func costOf(t *testing.T, j job, tr trial) (total cost) {
	costs := make([]cost, j.ranks)
	j.run(t, func(r *member) error {
		p, c := tr.at(r), &costs[r.me]
		r.Engine.Lock()
		prepared, err := r.comm.Init(&p.call)
		r.meter.host = r.Table.Self.Host
		r.Engine.Unlock()
		if err != nil {
			return err
		}
		c.rounds, c.scratch = prepared.Plan()
		err = p.try(0, func() error { return wait(request.NewPersistent(r.Engine, errclass.Site{}, prepared).Start()) })
		c.sent, c.offHost = r.meter.bytes, r.meter.offHost
		return err
	})
	for _, c := range costs {
		total = cost{max(total.rounds, c.rounds), max(total.sent, c.sent), max(total.scratch, c.scratch), total.offHost + c.offHost}
	}
	return total
}

func TestShortBlocksCrossBetweenHostsInFewMessages(t *testing.T) {
	const hosts = 4
	for kind, want := range map[coll.Kind]int{
		coll.Gather: hosts - 1, coll.Scatter: hosts - 1, coll.Alltoall: hosts * (hosts - 1), coll.Scan: 6, coll.Exscan: 6,
	} {
		if got := costOf(t, job{ranks: 6 * hosts, hosts: hosts, inRuns: true}, trial{kind: kind, count: 2, root: 7}).offHost; got != want {
			t.Errorf("%v takes %d messages, not %d", kind, got, want)
		}
	}
}

func TestEmptyBlocksAreNotSent(t *testing.T) {
	for _, kind := range []coll.Kind{coll.Gatherv, coll.Scatterv, coll.Allgatherv, coll.Alltoallv, coll.Alltoallw} {
		if got := costOf(t, job{ranks: 5, hosts: 5}, trial{kind: kind}).offHost; got != 0 {
			t.Errorf("%v of nothing takes %d messages", kind, got)
		}
	}
}

func TestCostsFollowTheFormulasOn1024Ranks(t *testing.T) {
	if testing.Short() || testenv.Race {
		t.Skip("too slow here")
	}
	// n is the size of a buffer, and b that of a block.
	const p, log, n, b = 1024, 10, 8 * 1024, 8
	for _, row := range []struct {
		kind    coll.Kind
		setting string
		bytes   int
		hosts   int
		want    cost
	}{
		{coll.Barrier, "", 0, 1, cost{log, 0, 0, 0}},
		{coll.Bcast, "BCAST=binomial", n, 1, cost{2, n * log, 0, 0}},
		{coll.Bcast, "BCAST=scatter-allgather", n, 1, cost{p + 1, 2 * n * (p - 1) / p, 0, 0}},
		{coll.Gather, "GATHER=binomial", b, 1, cost{2, b * p / 2, b * p, 0}},
		{coll.Gather, "GATHER=linear", b, 1, cost{p / 32, b, 0, 0}},
		{coll.Scatter, "GATHER=binomial", b, 1, cost{2, b * (p - 1), b * p, 0}},
		{coll.Scatter, "GATHER=linear", b, 1, cost{p / 32, b * (p - 1), 0, 0}},
		{coll.Allgather, "ALLGATHER=bruck", b, 1, cost{log, b * (p - 1), 0, 0}},
		{coll.Allgather, "ALLGATHER=ring", b, 1, cost{p - 1, b * (p - 1), 0, 0}},
		{coll.Alltoall, "ALLTOALL=bruck", b, 1, cost{log, b * p / 2 * log, 2 * b * p, 0}},
		{coll.Alltoall, "ALLTOALL=linear", b, 1, cost{p / 32, b * (p - 1), 0, 0}},
		{coll.Alltoall, "ALLTOALL=pairwise", b, 1, cost{p - 1, b * (p - 1), 0, 0}},
		{coll.Reduce, "REDUCE=binomial", n, 1, cost{log, n, n, 0}},
		{coll.Reduce, "REDUCE=halving", n, 1, cost{2 * log, n*(p-1)/p + n/2, n, 0}},
		{coll.Allreduce, "ALLREDUCE=linear", b, 1, cost{p, b * (p - 1), 0, 0}},
		{coll.Allreduce, "ALLREDUCE=doubling", n, 1, cost{log, n * log, n, 0}},
		{coll.Allreduce, "ALLREDUCE=halving", n, 1, cost{2 * log, 2 * n * (p - 1) / p, 0, 0}},
		{coll.Allreduce, "ALLREDUCE=ring", n, 1, cost{2 * (p - 1), 2 * n * (p - 1) / p, 0, 0}},
		{coll.ReduceScatterBlock, "REDUCE_SCATTER=allreduce", b, 1, cost{log, b * p * log, 2 * b * p, 0}},
		{coll.ReduceScatterBlock, "REDUCE_SCATTER=ring", b, 1, cost{p - 1, b * (p - 1), 2 * b, 0}},
		{coll.Scan, "", b, 1, cost{log, b * log, b, 0}},
		{coll.Exscan, "", b, 1, cost{log + 1, b * (log + 1), 2 * b, 0}},
		// With 32 hosts of 32 ranks, 32 ranks talk across hosts instead of all.
		{coll.Allreduce, "HOST_FIRST=off", b, 32, cost{log, b * log, b, p * 5}},
		// A leader takes 7 and then 3 operands in its host's tree, one round each.
		{coll.Allreduce, "", b, 32, cost{7 + 3 + 5 + 1, b * log, b, 32 * 5}},
		{coll.Bcast, "", b, 32, cost{3, b * log, 0, 31}},
	} {
		t.Run(fmt.Sprintf("%v/%s/%d", row.kind, cmp.Or(row.setting, "auto"), row.hosts), func(t *testing.T) {
			j := job{ranks: p, hosts: row.hosts, settings: []string{"MUSTER_" + cmp.Or(row.setting, "SPIN=")}}
			if got := costOf(t, j, trial{kind: row.kind, count: row.bytes / 8}); got != row.want {
				t.Errorf("got %+v, want %+v", got, row.want)
			}
		})
	}
}
