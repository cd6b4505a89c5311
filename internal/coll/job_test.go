package coll_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/session"
)

// A job is ranks that are goroutines.
type job struct {
	ranks    int
	hosts    int  // that the ranks are dealt out to; 0 is 1
	split    int  // if not 0, the ranks below it face the others across an intercommunicator
	inRuns   bool // each host has a run of ranks instead
	cached   int  // if not 0, ranks are dealt out to so many caches, two in each NUMA node
	shared   bool // the body starts once the ranks use their segment
	settings []string
}

// A member is one of them, and knows the others by their places in the job.
type member struct {
	*rank.Rank
	comm         *coll.Comm
	meter        *meter
	me           int
	local, peers []int
	inter        bool
}

// run calls body at each rank, and stops them all at the first error.
func (j job) run(t *testing.T, body func(r *member) error) {
	t.Helper()
	settings, err := param.Load(j.settings)
	if err != nil {
		t.Fatal(err)
	}
	hosts, places := make([]string, j.ranks), make([]int, j.ranks)
	for i := range hosts {
		hosts[i], places[i] = fmt.Sprint(i%max(j.hosts, 1)), i
		if j.inRuns {
			hosts[i] = fmt.Sprint(i * j.hosts / j.ranks)
		}
	}
	local := session.NewLocalJob(hosts, settings, nil)
	defer local.Stop()
	defer time.AfterFunc(2*time.Minute, func() { local.Fail(errclass.New(errclass.Other, "timed out")) }).Stop()

	for i, peer := range local[0].Table.World {
		if j.cached > 0 {
			peer.Locality = proc.Locality{Node: i%j.cached/2 + 1, Cache: i%j.cached + 1}
		}
	}
	ranks := make([]*member, j.ranks)
	for i, engine := range local {
		ranks[i] = j.newRank(engine, i, places)
	}
	var wg sync.WaitGroup
	var once sync.Once
	for _, r := range ranks {
		wg.Go(func() {
			var err error
			if j.shared {
				err = r.earnSegment()
			}
			if err == nil {
				err = body(r)
			}
			if err != nil {
				once.Do(func() { t.Errorf("%+v, rank %d: %v", j, r.me, err) })
				local.Fail(err)
			}
		})
	}
	wg.Wait()
}

func (j job) newRank(engine *rank.Rank, me int, places []int) *member {
	r := &member{Rank: engine, meter: &meter{Messenger: engine.Messenger.Messenger}, me: me, local: places, peers: places, inter: j.split > 0}
	world := engine.Table.World
	ranks := group.Intra(engine.World, me)
	switch {
	case me < j.split:
		r.local, r.peers = places[:j.split], places[j.split:]
		ranks = group.Inter(group.Of(world[:j.split]...), me, group.Of(world[j.split:]...))
	case r.inter:
		r.local, r.peers = places[j.split:], places[:j.split]
		ranks = group.Inter(group.Of(world[j.split:]...), me-j.split, group.Of(world[:j.split]...))
	}
	engine.Engine.Lock()
	defer engine.Engine.Unlock()
	engine.Messenger.Messenger = r.meter
	r.comm = engine.Collectives.NewComm(&ranks, 1, 2)
	return r
}

// earnSegment makes calls until every rank uses a segment.
func (r *member) earnSegment() error {
	for missing := []int64{1}; missing[0] > 0; {
		missing[0] = 1
		r.Engine.Lock()
		if r.comm.UsesSegment() {
			missing[0] = 0
		}
		r.Engine.Unlock()
		if err := r.block(coll.Call{Kind: coll.Allreduce, InPlace: true, Op: reduce.Sum, Recv: blocksOf(missing, 1)}); err != nil {
			return err
		}
	}
	return nil
}

func (r *member) block(call coll.Call) error {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	return r.comm.Run(&call, errclass.Site{Op: call.Kind.String()})
}

func (r *member) start(call coll.Call) request.Handle {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	started, err := r.comm.Start(&call)
	if err != nil {
		return request.Refused(err)
	}
	return started.Handle()
}

func (r *member) prepare(call coll.Call) (*request.Persistent, error) {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	p, err := r.comm.Init(&call)
	return request.NewPersistent(r.Engine, errclass.Site{Op: call.Kind.String()}, p), err
}

func wait(h request.Handle) error {
	_, err := h.Wait()
	return err
}
