package coll_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/testenv"
)

// Between them these force every algorithm. Some also make messages wait for their receives.
var algorithms = [][]string{
	nil,
	{
		"MUSTER_BCAST=binomial", "MUSTER_GATHER=binomial", "MUSTER_ALLGATHER=bruck", "MUSTER_ALLTOALL=bruck",
		"MUSTER_REDUCE=binomial", "MUSTER_ALLREDUCE=doubling", "MUSTER_REDUCE_SCATTER=allreduce", "MUSTER_EAGER_LIMIT=0",
	},
	{
		"MUSTER_BCAST=scatter-allgather", "MUSTER_GATHER=linear", "MUSTER_ALLGATHER=ring", "MUSTER_ALLTOALL=pairwise",
		"MUSTER_REDUCE=halving", "MUSTER_ALLREDUCE=halving", "MUSTER_REDUCE_SCATTER=ring", "MUSTER_EAGER_LIMIT=16",
	},
	{"MUSTER_ALLTOALL=linear", "MUSTER_ALLREDUCE=ring"},
	{"MUSTER_ALLREDUCE=linear", "MUSTER_EAGER_LIMIT=0"},
}

var forms = []func(p *part) error{
	func(p *part) error {
		// The second call has other memory, and if it is small, the schedule of the first.
		again := p.at(p.member)
		if err := p.try(0, func() error { return p.block(p.call) }); err != nil {
			return err
		}
		return again.try(1, func() error { return p.block(again.call) })
	},
	func(p *part) error { return p.try(0, func() error { return wait(p.start(p.call)) }) },
	func(p *part) error {
		prepared, err := p.prepare(p.call)
		for round := 0; round < 2 && err == nil; round++ {
			err = p.try(round, func() error { return wait(prepared.Start()) })
		}
		return errors.Join(err, prepared.Free())
	},
}

// tryEverything runs each kind with each count and operation, in place and not. Roots, layouts and forms are drawn.
func tryEverything(r *member, counts ...int) error {
	ranks := len(r.Table.World)
	draw := rand.New(rand.NewPCG(uint64(ranks), 1))
	for kind := coll.Bcast; kind <= coll.Exscan; kind++ {
		for n := range 2 * len(counts) * len(operations) {
			tr := trial{kind: kind, inPlace: n%2 == 1 && !r.inter, count: counts[n/2%len(counts)], op: n / 2 / len(counts)}
			if tr.op > 0 && !tr.reduces() && (ranks > 9 || tr.count > 100) || r.inter && kind >= coll.Scan {
				continue
			}
			// Layouts may differ from rank to rank.
			tr.root, tr.sendLayout, tr.recvLayout = draw.IntN(ranks), (draw.IntN(3)+r.me/2)%3, (draw.IntN(3)+r.me/3)%3
			if err := forms[draw.IntN(len(forms))](tr.at(r)); err != nil {
				return err
			}
		}
	}
	return nil
}

func TestEveryAlgorithmAgreesWithTheSerialReference(t *testing.T) {
	for _, ranks := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 33} {
		if ranks > 9 && (testenv.Race || testing.Short()) {
			break
		}
		for _, settings := range algorithms {
			job{ranks: ranks, settings: settings}.run(t, func(r *member) error { return tryEverything(r, 0, 1, 37) })
		}
	}
}

func TestWorkingWithinHostsFirstGivesTheSameResults(t *testing.T) {
	for _, shape := range [][2]int{{3, 2}, {4, 2}, {7, 3}, {9, 5}, {16, 3}} {
		for _, settings := range algorithms {
			job{ranks: shape[0], hosts: shape[1], settings: settings}.run(t, func(r *member) error { return tryEverything(r, 0, 1, 37) })
		}
		job{ranks: shape[0], hosts: shape[1], inRuns: true}.run(t, func(r *member) error { return tryEverything(r, 0, 1, 37) })
	}
}

func TestMessagesOfManyPiecesAgreeWithTheReference(t *testing.T) {
	for _, ranks := range []int{2, 3} {
		for _, settings := range algorithms {
			job{ranks: ranks, settings: settings}.run(t, func(r *member) error { return tryEverything(r, 4999) })
		}
	}
}

func TestIntercommunicatorsAgreeWithTheReference(t *testing.T) {
	for _, j := range []job{{ranks: 2, split: 1}, {ranks: 5, split: 1}, {ranks: 6, split: 3}, {ranks: 9, split: 7, hosts: 2}} {
		for _, j.settings = range algorithms[:3] {
			j.run(t, func(r *member) error { return tryEverything(r, 0, 1, 37) })
		}
	}
}

func TestEveryCollectiveWorksInPlaceOnOneRankInEveryForm(t *testing.T) {
	job{ranks: 1}.run(t, func(r *member) (err error) {
		for kind := coll.Bcast; kind <= coll.Exscan; kind++ {
			for _, form := range forms {
				err = errors.Join(err, form(trial{kind: kind, count: 3, inPlace: true}.at(r)))
			}
		}
		return err
	})
}

func TestAlltoallInPlaceIgnoresTheSendArgumentsInEveryForm(t *testing.T) {
	job{ranks: 4}.run(t, func(r *member) (err error) {
		for kind := coll.Alltoall; kind <= coll.Alltoallw; kind++ {
			for _, form := range forms {
				p := trial{kind: kind, count: 2, inPlace: true}.at(r)
				p.call.Send = coll.Blocks{}
				err = errors.Join(err, form(p))
			}
		}
		return err
	})
}

func TestNoRankLeavesABarrierBeforeAllHaveEntered(t *testing.T) {
	for _, j := range []job{
		{ranks: 2}, {ranks: 5}, {ranks: 9}, {ranks: 7, hosts: 3}, {ranks: 5, split: 2},
		{ranks: 5, shared: true}, {ranks: 7, hosts: 3, shared: true}, {ranks: 20, cached: 4, shared: true},
	} {
		entered := make([]atomic.Int32, j.ranks)
		j.run(t, func(r *member) error {
			for late := range j.ranks {
				if late == r.me {
					time.Sleep(time.Millisecond)
				}
				entered[r.me].Add(1)
				if err := r.block(coll.Call{Kind: coll.Barrier}); err != nil {
					return err
				}
				for _, peer := range r.peers {
					if int(entered[peer].Load()) <= late {
						return fmt.Errorf("left barrier %d before rank %d entered it", late, peer)
					}
				}
			}
			return nil
		})
	}
}

// The sums round differently in every order, and which NaN a sum keeps depends on the order of its two operands.
func TestAllreduceGivesIdenticalBitsOnEveryRankAndEveryRun(t *testing.T) {
	for _, j := range []job{{ranks: 2}, {ranks: 7}, {ranks: 8}, {ranks: 9, hosts: 2}} {
		for _, j.settings = range algorithms {
			results := make([][]uint64, 2*j.ranks)
			for run := range 2 {
				j.run(t, func(r *member) error {
					draw, send, recv := rand.New(rand.NewPCG(uint64(r.me), 2)), make([]float64, 101), make([]uint64, 101)
					for i := range send {
						send[i] = math.Ldexp(draw.NormFloat64(), draw.IntN(40))
						if i%10 == 0 {
							send[i] = math.Float64frombits(0x7ff8<<48 | uint64(r.me))
						}
					}
					time.Sleep(time.Duration((r.me+run)%3) * time.Millisecond)
					call := coll.Call{Kind: coll.Allreduce, Op: reduce.Sum, Send: blocksOf(send, 1), Recv: blocksOf(recv, 1)}
					call.Recv.Type, results[run*j.ranks+r.me] = call.Send.Type, recv
					return r.block(call)
				})
			}
			if distinct := slices.CompactFunc(results, slices.Equal); len(distinct) != 1 {
				t.Errorf("%+v: there are %d results", j, len(distinct))
			}
		}
	}
}

func blocksOf[T any](data []T, n int) coll.Blocks {
	buf, _ := datatype.Slice(data)
	buf.Count /= n
	return coll.One(buf)
}
