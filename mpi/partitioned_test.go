package mpi_test

import (
	"bytes"
	"slices"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
)

func TestPartitionsMayDifferAndBeSentFromManyGoroutines(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		for _, shape := range [][3]int{{0, 1, 1}, {24, 8, 3}, {24, 1, 24}, {3 << 20, 6, 4}} {
			size, partitions := shape[0], shape[1+world.Rank()]
			buf := make([]byte, size)
			init := []func(*mpi.Comm, []byte, int, int, int, ...mpi.Option) (*mpi.Partitioned, error){mpi.PsendInit[byte], mpi.PrecvInit[byte]}
			p := must.Get(init[world.Rank()](world, buf, partitions, 1-world.Rank(), 3))(t)
			for round := range byte(3) {
				want, r := noise(size, round), p.Start()
				var group sync.WaitGroup
				for i := 0; world.Rank() == 0 && i < partitions; i++ {
					group.Go(func() {
						copy(buf[i*size/partitions:], want[i*size/partitions:(i+1)*size/partitions])
						if err := p.Pready(i); err != nil {
							t.Error(err)
						}
					})
				}
				status := must.Get(r.Wait())(t)
				group.Wait()
				if n, _ := mpi.Count[byte](status); n != size || !bytes.Equal(buf, want) {
					t.Fatalf("shape %v, round %d: %d bytes, or wrong ones", shape, round, n)
				}
			}
			must.Do(t, p.Free())
		}
	})
}

func TestPartitionArrivesBeforeTheRestIsReady(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			p := must.Get(mpi.PsendInit(world, []int{1, 2, 3, 4, 5, 6}, 6, 1, 0))(t)
			must.Fail(t, p.Pready(0), mpi.ErrRequest, "not been started")
			r := p.Start()
			must.Do(t, p.PreadyRange(3, 5))
			must.Fail(t, p.Pready(0, 4), mpi.ErrArg, "partition 4 has already")
			must.Fail(t, p.Pready(6), mpi.ErrArg, "no partition 6")
			must.Fail(t, r.Cancel(), mpi.ErrRequest, "cannot be cancelled")
			wantOne(t, world, 0, 1, 0)
			must.Do(t, p.Pready(2, 0, 1))
			must.Get(p.Wait())(t)
			return
		}
		buf := make([]int, 10)
		p := must.Get(mpi.PrecvInit(world, buf, 2, 0, 0, mpi.As(mpi.TypeOf[int]().Vector(3, 1, 2), 2)))(t)
		if !must.Get(p.Parrived(0))(t) || !must.Get((*mpi.Partitioned)(nil).Parrived(0))(t) {
			t.Error("an inactive or null request has not arrived")
		}
		r := p.Start()
		for !must.Get(p.Parrived(1))(t) {
			continue
		}
		if must.Get(p.Parrived(0))(t) || !slices.Equal(buf[5:], []int{4, 0, 5, 0, 6}) {
			t.Errorf("after the second half: %v", buf)
		}
		sendOne(t, world, 0, 0, 0)
		must.Get(r.Wait())(t)
		if !slices.Equal(buf[:5], []int{1, 0, 2, 0, 3}) {
			t.Errorf("got %v", buf)
		}
	})
}

func TestPartitionedRequestsPairInOrderOfInitAndFreedOnesTakeNoPartner(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		first, second := []int{1}, []int{2}
		if world.Rank() == 0 {
			a, b := must.Get(mpi.PsendInit(world, first, 1, 1, 0))(t), must.Get(mpi.PsendInit(world, second, 1, 1, 0))(t)
			reqs := []mpi.Request{b.Start(), a.Start()}
			must.Do(t, b.Pready(0))
			must.Do(t, a.Pready(0))
			must.Do(t, world.Barrier())
			must.Do(t, mpi.WaitAll(reqs...))
			return
		}
		first[0], second[0] = 0, 0
		must.Do(t, world.Barrier())
		must.Do(t, must.Get(mpi.PrecvInit(world, []int{0}, 1, 0, 0))(t).Free())
		a, b := must.Get(mpi.PrecvInit(world, first, 1, 0, 0))(t), must.Get(mpi.PrecvInit(world, second, 1, 0, 0))(t)
		must.Do(t, mpi.WaitAll(a.Start(), b.Start()))
		if first[0] != 1 || second[0] != 2 {
			t.Errorf("got %v and %v", first, second)
		}
	})
}

func TestPartitionedReceiveThatIsTooShortIsTruncated(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		buf := make([]int, 4)
		send := must.Get(mpi.PsendInit(world, []int{1, 2, 3, 4}, 2, 0, 0))(t)
		reqs := []mpi.Request{send.Start(), must.Get(mpi.PrecvInit(world, buf[:3], 1, 0, 0))(t).Start()}
		must.Do(t, send.Pready(0, 1))
		must.Fail(t, mpi.WaitAll(reqs...), mpi.ErrTruncate, "32 bytes", "24-byte")
		if !slices.Equal(buf, []int{1, 2, 3, 0}) {
			t.Errorf("got %v", buf)
		}
	})
}
