package coll_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/request"
)

var sharingJobs = []job{
	{ranks: 2}, {ranks: 3}, {ranks: 8}, {ranks: 19, cached: 4}, {ranks: 7, hosts: 3}, {ranks: 6, hosts: 2, inRuns: true},
}

func TestSharedFlagsAgreeWithTheReference(t *testing.T) {
	for _, j := range sharingJobs {
		counts := []int{0, 1, 37}
		if j.ranks <= 3 {
			counts = append(counts, 1500, 8193)
		}
		j.shared = true
		j.run(t, func(r *member) error { return tryEverything(r, counts...) })
	}
	job{ranks: 2}.run(t, func(r *member) error {
		const several = 3<<16 + 1 // runs of a long Allreduce
		tr := trial{kind: coll.Allreduce, count: several, inPlace: r.me == 0}
		return forms[0](tr.at(r))
	})
	for _, settings := range algorithms[1:] {
		job{ranks: 4, shared: true, settings: settings}.run(t, func(r *member) error { return tryEverything(r, 3) })
	}
}

func TestShortCollectivesSendNoMessagesOnceTheyShareFlags(t *testing.T) {
	job{ranks: 4, shared: true}.run(t, func(r *member) error {
		before := r.sent()
		for kind := coll.Bcast; kind <= coll.Exscan; kind++ {
			// The barrier keeps the ranks within reach of each other's slots.
			err := errors.Join(forms[0](trial{kind: kind, count: 2, root: 1}.at(r)), r.block(coll.Call{Kind: coll.Barrier}))
			if sent := r.sent() - before; err != nil || sent > 0 {
				return errors.Join(err, fmt.Errorf("%v sent %d bytes", kind, sent))
			}
		}
		return nil
	})
}

// --stats counts what the messenger sends.
func TestRankThatStartsRecordingSendsMessagesInsteadOfPosts(t *testing.T) {
	job{ranks: 3, shared: true}.run(t, func(r *member) error {
		records, before := r.me == 1, r.sent()
		if records {
			r.Engine.Lock()
			r.Collectives.Record()
			r.Engine.Unlock()
		}
		err := forms[1](trial{kind: coll.Alltoall, count: 2}.at(r))
		if sent := r.sent() - before; records && sent != 2*16 {
			return fmt.Errorf("sent %d bytes", sent)
		}
		return errors.Join(err, tryEverything(r, 1, 1500))
	})
}

func (r *member) sent() int {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	return r.meter.bytes
}

// There are more calls than slots, so some posts become messages. Each rank waits in an order of its own.
func TestManyCollectivesInFlightShareTheFlags(t *testing.T) {
	for _, j := range sharingJobs {
		j.shared = true
		j.run(t, func(r *member) (err error) {
			common, own := rand.New(rand.NewPCG(1, 3)), rand.New(rand.NewPCG(uint64(r.me), 3))
			var ends []func() error
			for range 100 {
				kind := coll.Bcast + coll.Kind(common.IntN(int(coll.Exscan)))
				p := trial{kind: kind, count: 1 << common.IntN(11) / j.ranks, root: common.IntN(j.ranks)}.at(r)
				var started request.Handle
				check := p.begin(0)
				switch common.IntN(8) {
				case 0:
					err = errors.Join(err, check(r.block(p.call)))
					continue
				case 1:
					prepared, _ := r.prepare(p.call)
					started = prepared.Start()
				default:
					started = r.start(p.call)
				}
				ends = append(ends, func() error { return check(wait(started)) })
			}
			for _, i := range own.Perm(len(ends)) {
				err = errors.Join(err, ends[i]())
			}
			return err
		})
	}
}

func TestReductionsGiveTheSameBitsWithFlagsAndWithMessages(t *testing.T) {
	for _, j := range sharingJobs {
		j.run(t, func(r *member) (err error) {
			draw, send := rand.New(rand.NewPCG(uint64(r.me), 4)), make([]float64, 5000/j.ranks*j.ranks)
			for i := range send {
				send[i] = math.Ldexp(draw.NormFloat64(), draw.IntN(40))
			}
			results := func() (all []float64) {
				for _, kind := range []coll.Kind{coll.Reduce, coll.Allreduce, coll.Scan, coll.Exscan, coll.ReduceScatterBlock} {
					for _, n := range []int{3 * j.ranks, len(send)} {
						recv, blocks := make([]float64, n), 1
						if kind == coll.ReduceScatterBlock {
							blocks = j.ranks
						}
						call := coll.Call{Kind: kind, Op: reduce.Sum, Root: 1, Send: blocksOf(send[:n], blocks), Recv: blocksOf(recv, blocks)}
						err, all = errors.Join(err, r.block(call)), append(all, recv...)
					}
				}
				return all
			}
			byMessages := results()
			if err := r.earnSegment(); err != nil {
				return err
			}
			if !slices.Equal(results(), byMessages) {
				return errors.New("the results differ")
			}
			return err
		})
	}
}

func TestTreeEntersEachCacheAndNodeOnce(t *testing.T) {
	const ranks, caches = 48, 4
	for _, root := range []int{0, 7, ranks - 1} {
		parents := make([]int, ranks)
		job{ranks: ranks, cached: caches}.run(t, func(r *member) error {
			parents[r.me] = r.comm.Parent(root)
			return nil
		})
		var intoCache, intoNode int
		for child, parent := range parents {
			switch {
			case (parent < 0) != (child == root):
				t.Errorf("under root %d the parent of %d is %d", root, child, parent)
			case parent < 0:
			case parent%caches/2 != child%caches/2:
				intoNode++
			case parent%caches != child%caches:
				intoCache++
			}
		}
		if intoNode != 1 || intoCache != 2 {
			t.Errorf("under root %d, %d edges cross to another node and %d to another cache of one node", root, intoNode, intoCache)
		}
	}
}
