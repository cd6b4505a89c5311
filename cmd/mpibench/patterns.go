package main

import (
	"cmp"
	"errors"
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/rma"
)

// Each step here makes the calls of the function of the same name in bench/sweep.c.

func (s *sweep) swap()       { s.a, s.b = s.b, s.a }
func (s *sweep) first() bool { return s.rank%2 == 0 }

func (s *sweep) bounce(n, source, tag int) error {
	if s.first() {
		if err := mpi.Send(s.world, s.a[:n], s.partner, 1); err != nil {
			return err
		}
	}
	if _, err := mpi.Recv(s.world, s.a[:n], source, tag); err != nil || s.first() {
		return err
	}
	return mpi.Send(s.world, s.a[:n], s.partner, 1)
}

func (s *sweep) pingpong(n int) error { return s.bounce(n, s.partner, 1) }
func (s *sweep) wildcard(n int) error { return s.bounce(n, mpi.AnySource, mpi.AnyTag) }

func (s *sweep) synchronous(n int) error {
	if s.first() {
		if err := mpi.Ssend(s.world, s.a[:n], s.partner, 1); err != nil {
			return err
		}
	}
	if _, err := mpi.Recv(s.world, s.a[:n], s.partner, 1); err != nil || s.first() {
		return err
	}
	return mpi.Ssend(s.world, s.a[:n], s.partner, 1)
}

func (s *sweep) probed(n int) error {
	if s.first() {
		if err := mpi.Send(s.world, s.a[:n], s.partner, 1); err != nil {
			return err
		}
	}
	status, err := s.world.Probe(mpi.AnySource, mpi.AnyTag)
	if err != nil {
		return err
	}
	n, _ = mpi.Count[byte](status)
	if _, err := mpi.Recv(s.world, s.a[:n], status.Source, status.Tag); err != nil || s.first() {
		return err
	}
	return mpi.Send(s.world, s.a[:n], s.partner, 1)
}

func (s *sweep) polled(n int) (err error) {
	recv := mpi.Irecv(s.world, s.b[:n], s.left, 1)
	send := mpi.Isend(s.world, s.a[:n], s.right, 1)
	for done := false; !done; {
		if _, done, err = recv.Test(); err != nil {
			return err
		}
	}
	_, err = send.Wait()
	s.swap()
	return err
}

func (s *sweep) sendrecv(n int) error {
	_, err := mpi.Sendrecv(s.world, s.a[:n], s.right, 1, s.b[:n], s.left, 1)
	s.swap()
	return err
}

// across returns the ranks that a face is received from and sent to.
func (s *sweep) across(face int) (source, dest int) {
	if face%2 == 1 {
		return s.left, s.right
	}
	return s.right, s.left
}

func (s *sweep) halo(n int) error {
	for f := range faces {
		source, _ := s.across(f)
		s.requests[f] = mpi.Irecv(s.world, s.b[f*n:][:n], source, f)
	}
	for f := range faces {
		_, dest := s.across(f)
		s.requests[faces+f] = mpi.Isend(s.world, s.a[f*n:][:n], dest, f)
	}
	s.swap()
	return mpi.WaitAll(s.requests[:2*faces]...)
}

func (s *sweep) persistent(n int) error {
	if s.haloBytes != n {
		if err := s.makeHalos(n); err != nil {
			return err
		}
	}
	s.haloTurn ^= 1
	return mpi.WaitAll(mpi.StartAll(s.requests[:0], s.halos[s.haloTurn][:]...)...)
}

// makeHalos makes one set of requests for each way round of the buffers.
func (s *sweep) makeHalos(n int) error {
	if err := s.freeHalos(); err != nil {
		return err
	}
	for t := range s.halos {
		for f := range faces {
			source, dest := s.across(f)
			recv, recvErr := mpi.RecvInit(s.world, s.b[f*n:][:n], source, f)
			send, sendErr := mpi.SendInit(s.world, s.a[f*n:][:n], dest, f)
			if err := errors.Join(recvErr, sendErr); err != nil {
				return err
			}
			s.halos[t][f], s.halos[t][faces+f] = recv, send
		}
		s.swap()
	}
	s.haloBytes = n
	return nil
}

func (s *sweep) freeHalos() (err error) {
	if s.haloBytes == 0 {
		return nil
	}
	for t := range s.halos {
		for _, p := range s.halos[t] {
			err = errors.Join(err, p.Free())
		}
	}
	s.haloBytes = 0
	return err
}

func (s *sweep) stream(n int) error {
	for i := range window {
		if buf := s.a[i*n:][:n]; s.first() {
			s.requests[i] = mpi.Isend(s.world, buf, s.partner, 1)
		} else {
			s.requests[i] = mpi.Irecv(s.world, buf, s.partner, 1)
		}
	}
	if err := mpi.WaitAll(s.requests[:window]...); err != nil {
		return err
	}
	_, err := mpi.Sendrecv[byte, byte](s.world, nil, s.partner, 2, nil, s.partner, 2)
	return err
}

func (s *sweep) nextRoot() int {
	s.root = (s.root + 1) % s.size
	return s.root
}

// swapped swaps the buffers after the call whose error it is given.
func (s *sweep) swapped(err error) error {
	s.swap()
	return err
}

func (s *sweep) barrier(int) error { return s.world.Barrier() }
func (s *sweep) bcast(n int) error { return mpi.Bcast(s.world, s.a[:n], s.nextRoot()) }

func (s *sweep) reduce(n int) error {
	return s.swapped(mpi.Reduce(s.world, doubles(s.a[:n]), doubles(s.b[:n]), mpi.Max, s.nextRoot()))
}

func (s *sweep) allreduce(n int) error {
	return s.swapped(mpi.Allreduce(s.world, doubles(s.a[:n]), doubles(s.b[:n]), mpi.Max))
}

func (s *sweep) inPlace(n int) error {
	ints := unsafe.Slice((*int32)(unsafe.Pointer(&s.a[0])), n/4)
	return mpi.Allreduce(s.world, ints, ints, mpi.BitOr)
}

func (s *sweep) iallreduce(n int) error {
	_, err := mpi.Iallreduce(s.world, doubles(s.a[:n]), doubles(s.b[:n]), mpi.Max).Wait()
	return s.swapped(err)
}

func (s *sweep) scan(n int) error {
	if err := s.swapped(mpi.Scan(s.world, doubles(s.a[:n]), doubles(s.b[:n]), mpi.Max)); err != nil {
		return err
	}
	return s.world.Barrier()
}

func (s *sweep) gather(n int) error {
	return s.swapped(mpi.Gather(s.world, s.a[:n], s.b[:n*s.size], s.nextRoot()))
}

func (s *sweep) scatter(n int) error {
	return s.swapped(mpi.Scatter(s.world, s.a[:n*s.size], s.b[:n], s.nextRoot()))
}

func (s *sweep) allgather(n int) error {
	return s.swapped(mpi.Allgather(s.world, s.a[:n], s.b[:n*s.size]))
}

func (s *sweep) alltoall(n int) error {
	return s.swapped(mpi.Alltoall(s.world, s.a[:n*s.size], s.b[:n*s.size]))
}

func (s *sweep) reduceScatter(n int) error {
	return s.swapped(mpi.ReduceScatterBlock(s.world, doubles(s.a[:n*s.size]), doubles(s.b[:n]), mpi.Max))
}

// alltoallv changes its counts from call to call, as they do when particles move.
func (s *sweep) alltoallv(n int) error {
	s.turn++
	counts, places := s.counts[:s.size], s.places[:s.size]
	for r := range counts {
		counts[r], places[r] = n-(s.turn+r+s.rank)%8, r*n
	}
	send := mpi.Parts[byte]{Data: s.a[:n*s.size], Counts: counts, Displs: places}
	recv := mpi.Parts[byte]{Data: s.b[:n*s.size], Counts: counts, Displs: places}
	return s.swapped(mpi.Alltoallv(s.world, send, recv))
}

func (s *sweep) fence(n int) error {
	if err := s.win.Fence(0); err != nil {
		return err
	}
	if err := s.win.Put(s.a[:n], s.right, 0); err != nil {
		return err
	}
	return s.win.Fence(rma.NoSucceed)
}

func (s *sweep) locked(n int) error {
	if err := s.winOfDoubles.Lock(rma.LockShared, s.right, 0); err != nil {
		return err
	}
	if err := s.winOfDoubles.Accumulate(doubles(s.a[:n]), s.right, 0, mpi.Max); err != nil {
		return err
	}
	return s.winOfDoubles.Unlock(s.right)
}

func (s *sweep) split(int) error {
	part, err := s.world.Split(0, -s.rank)
	if err != nil {
		return err
	}
	return part.Free()
}

// datatype leaves to the collector what C frees.
func (s *sweep) datatype(int) error {
	column := mpi.TypeOf[float64]().Vector(16, 1, 4)
	_, err := mpi.Sendrecv(s.world, doubles(s.a), s.right, 1, doubles(s.b), s.left, 1, mpi.As(column, 1))
	return err
}

func (s *sweep) idle(int) error {
	s.rank = s.world.Rank()
	_, _, err := s.world.Iprobe(mpi.AnySource, 9)
	return err
}

// threads has each goroutine exchange windows of messages with its own rank, on its own communicator.
func (s *sweep) threads(int) error {
	var errs [threads]error
	var running sync.WaitGroup
	for t, c := range s.lanes {
		running.Go(func() { errs[t] = lane(c) })
	}
	running.Wait()
	return cmp.Or(errs[:]...)
}

func lane(c *mpi.Comm) error {
	var pending [2 * window]mpi.Request
	var data [2 * window]float64
	for range 100 {
		for i := range window {
			pending[i] = mpi.Irecv(c, data[i:][:1], 0, 1)
			pending[window+i] = mpi.Isend(c, data[window+i:][:1], 0, 1)
		}
		if err := mpi.WaitAll(pending[:]...); err != nil {
			return err
		}
	}
	return nil
}
