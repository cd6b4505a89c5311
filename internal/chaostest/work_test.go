//go:build linux

package chaostest

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
	"github.com/muster-mpi/muster/rma"
)

// Each work is a step of all ranks. One that does not fail must have moved the right data.
var works = [...]func(*rank) error{
	(*rank).passLarge, (*rank).passFromHeap, (*rank).passScattered, (*rank).passSmall, (*rank).passToAnybody,
	(*rank).passPartitions, (*rank).reduce, (*rank).reducePersistently, (*rank).bridge,
	(*rank).countInAllocatedWindow, (*rank).countInCreatedWindow, (*rank).writeFile,
}

const large = 64 << 10 // elements

func (r *rank) next() int     { return (r.comm.Rank() + 1) % r.comm.Size() }
func (r *rank) previous() int { return (r.comm.Rank() + r.comm.Size() - 1) % r.comm.Size() }

func (r *rank) fill(data []int, from int) []int {
	for i := range data {
		data[i] = r.step<<32 + from<<24 + i
	}
	return data
}

func (r *rank) outgoing(n int) []int { return r.fill(make([]int, n), r.comm.Rank()) }

func (r *rank) verify(err error, got []int, from int) error {
	if err == nil && !slices.Equal(got, r.fill(make([]int, len(got)), from)) {
		return fmt.Errorf("step %d: wrong data from rank %d", r.step, from)
	}
	return err
}

func (r *rank) pass(out, in []int) error {
	_, err := mpi.Sendrecv(r.comm, out, r.next(), 0, in, r.previous(), 0)
	return r.verify(err, in, r.previous())
}

func (r *rank) passLarge() error { return r.pass(r.outgoing(4*large), make([]int, 4*large)) }

func (r *rank) passFromHeap() error {
	memory := must(mpi.Alloc[int](r.comm, 4*large))
	defer func() { check(mpi.Release(r.comm, memory)) }()
	return r.pass(r.fill(memory[:2*large], r.comm.Rank()), memory[2*large:])
}

func (r *rank) passScattered() error {
	spread, in := make([]int, 2*large), make([]int, large)
	for i, value := range r.outgoing(large) {
		spread[2*i] = value
	}
	everyOther := mpi.As(mpi.TypeOf[int]().Vector(large, 1, 2), 1)
	err := mpi.WaitAll(mpi.Irecv(r.comm, in, r.previous(), 0), mpi.Isend(r.comm, spread, r.next(), 0, everyOther))
	return r.verify(err, in, r.previous())
}

func (r *rank) passSmall() error {
	const messages, each = 600, 24
	out, in := r.outgoing(messages*each), make([]int, messages*each)
	var requests []mpi.Request
	for at := 0; at < len(in); at += each {
		requests = append(requests, mpi.Isend(r.comm, out[at:][:each], r.next(), 0), mpi.Irecv(r.comm, in[at:][:each], r.previous(), 0))
	}
	return r.verify(mpi.WaitAll(requests...), in, r.previous())
}

func (r *rank) passToAnybody() error {
	in := make([]int, large)
	receive, send := mpi.Irecv(r.comm, in, mpi.AnySource, 0), mpi.Issend(r.comm, r.outgoing(large), r.next(), 0)
	_, err := receive.Wait()
	if errors.Is(err, mpi.ErrProcFailedPending) {
		check(receive.Cancel())
		_, cancelled := receive.Wait()
		tolerate(cancelled)
	}
	if err != nil {
		check(r.comm.Revoke()) // The next rank may have withdrawn its receive too.
	}
	_, sent := send.Wait()
	return r.verify(cmp.Or(err, sent), in, r.previous())
}

func (r *rank) passPartitions() error {
	in := make([]int, large)
	receive := must(mpi.PrecvInit(r.comm, in, 2, r.previous(), 0))
	send := must(mpi.PsendInit(r.comm, r.outgoing(large), 4, r.next(), 0))
	rounds := []mpi.Request{receive.Start(), send.Start()}
	ready := send.PreadyRange(0, 3)
	return r.verify(errors.Join(ready, mpi.WaitAll(rounds...), receive.Free(), send.Free()), in, r.previous())
}

func (r *rank) reduce() error {
	highest := make([]int, large)
	return r.verify(mpi.Allreduce(r.comm, r.outgoing(large), highest, mpi.Max), highest, r.comm.Size()-1)
}

func (r *rank) reducePersistently() (err error) {
	lowest := make([]int, 8)
	reduction := must(mpi.AllreduceInit(r.comm, r.outgoing(len(lowest)), lowest, mpi.Min))
	for round := 0; round < 8 && err == nil; round++ {
		_, err = reduction.Start().Wait()
	}
	return r.verify(cmp.Or(err, reduction.Free()), lowest, 0)
}

// bridge agrees after each constructor, since one may succeed at some ranks only.
func (r *rank) bridge() error {
	c := r.comm
	if c.Size() < 2 {
		return nil
	}
	side := c.Rank() % 2
	half, err := c.Split(side, 0)
	if !r.succeededEverywhere(err) {
		return mpi.ErrProcFailed
	}
	inter, err := half.IntercommCreate(0, c, 1-side, 0)
	if !r.succeededEverywhere(err) {
		return mpi.ErrProcFailed
	}
	flag, agreed := inter.Agree(uint32(side))
	if agreed == nil && flag != uint32(1-side) {
		return fmt.Errorf("side %d was given the flag %d", side, flag)
	}
	shrunk, err := inter.Shrink()
	if err == nil {
		_, err = shrunk.Merge(side == 1)
	}
	return cmp.Or(agreed, err)
}

func (r *rank) countInAllocatedWindow() error {
	return r.count(rma.Allocate[complex128](r.comm, large))
}

func (r *rank) countInCreatedWindow() error {
	return r.count(rma.Create(r.comm, make([]complex128, large)))
}

// count uses elements that are too wide for the processor's atomics, so that ranks also die while they hold a guard.
func (r *rank) count(w *rma.Win[complex128], err error) error {
	if err != nil {
		return err
	}
	ones, got := slices.Repeat([]complex128{1}, large/16), make([]complex128, large/4)
	for _, kind := range []rma.LockType{rma.LockExclusive, rma.LockShared} {
		err = cmp.Or(err, w.Lock(kind, 0, 0), w.Accumulate(ones, 0, 0, mpi.Sum), w.Unlock(0))
	}
	err = cmp.Or(err, w.Fence(0), w.Get(got, 0, 0), w.Put(make([]complex128, large/4), r.next(), large/2), w.Fence(rma.NoSucceed))
	if want := complex(float64(2*r.comm.Size()), 0); err == nil && got[len(ones)-1] != want {
		return fmt.Errorf("the count is %v, want %v", got[len(ones)-1], want)
	}
	check(w.Free())
	return err
}

func (r *rank) writeFile() error {
	const each = 2 << 10
	c, element := r.comm, mpi.TypeOf[int]()
	f, err := mpiio.Open(c, filepath.Join(r.folder, fmt.Sprint(r.step, "-", c.Size())), mpiio.ReadWrite|mpiio.Create|mpiio.DeleteOnClose)
	if err != nil {
		return err
	}
	in := make([]int, each)
	viewed := f.SetView(c.Rank()*element.Size(), element, element.Vector(each, 1, c.Size()), mpiio.Native)
	if viewed != nil {
		return errors.Join(viewed, f.Close())
	}
	_, written := mpiio.WriteAll(f, r.outgoing(each), mpiio.At(0))
	ordered := cmp.Or(f.SetAtomicity(true), written)
	_, read := mpiio.Read(f, in, mpiio.At(0))
	return r.verify(errors.Join(ordered, read, f.Close()), in, c.Rank())
}
