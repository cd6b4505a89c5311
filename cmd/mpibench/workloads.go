package main

import (
	"errors"
	"unsafe"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/rma"
)

const (
	window         = 64
	bufferSize     = 16 << 20
	stride         = 4
	stridedDoubles = 64 << 10
	queueDepth     = 10000
	anyRanks       = 1 << 16
)

type workload struct {
	name            string
	step            func(b *bench, argument int) error
	argument, steps int
	operations      int // how many one step holds
	mostRanks       int
}

var workloads = []workload{
	{"pingpong-8B", (*bench).pingpong, 8, 3000, 2, 2},
	{"pingpong-1K", (*bench).pingpong, 1 << 10, 2000, 2, 2},
	{"pingpong-64K", (*bench).pingpong, 64 << 10, 200, 2, 2},
	{"pingpong-1M", (*bench).pingpong, 1 << 20, 20, 2, 2},
	{"pingpong-16M", (*bench).pingpong, 16 << 20, 2, 2, 2},
	{"stream-8B", (*bench).stream, 8, 200, window, 2},
	{"deep-queue", (*bench).deepQueue, queueDepth, 1, queueDepth, 2},
	{"strided-512K", (*bench).strided, stridedDoubles, 10, 2, 2},
	{"allreduce-8B", (*bench).allreduce, 8, 2000, 1, anyRanks},
	{"allreduce-4M", (*bench).allreduce, 4 << 20, 6, 1, anyRanks},
	{"bcast-1M", (*bench).bcast, 1 << 20, 20, 2, anyRanks},
	{"alltoall-64K", (*bench).alltoall, 64 << 10, 100, 2, bufferSize >> 16},
	{"put-8B", (*bench).put, 8, 20000, 1, 2},
	{"fetch-add", (*bench).fetchAdd, 8, 20000, 1, 2},
	{"get-1M", (*bench).get, 1 << 20, 40, 1, 2},
}

type bench struct {
	world    *mpi.Comm
	rank     int
	a, b     []byte
	requests []mpi.Request
	win      *rma.Win[int64]
}

func newBench(world *mpi.Comm, shared bool) (*bench, error) {
	a, aErr := newBuffer(world, bufferSize, shared)
	b, bErr := newBuffer(world, bufferSize, shared)
	return &bench{world: world, rank: world.Rank(), a: a, b: b, requests: make([]mpi.Request, queueDepth)}, errors.Join(aErr, bErr)
}

func newBuffer(world *mpi.Comm, size int, shared bool) (buf []byte, err error) {
	if shared {
		buf, err = mpi.Alloc[byte](world, size)
	} else {
		buf = make([]byte, size)
	}
	for i := range buf {
		buf[i] = 0x3f
	}
	return buf, err
}

func doubles(buf []byte) []float64 {
	return unsafe.Slice((*float64)(unsafe.Pointer(&buf[0])), len(buf)/8)
}

// bounce sends back the buffer that it has just received, so no copy is served from a stale cache.
func bounce[T any](b *bench, buf []T, opts ...mpi.Option) error {
	if b.rank == 0 {
		if err := mpi.Send(b.world, buf, 1, 1, opts...); err != nil {
			return err
		}
	}
	if _, err := mpi.Recv(b.world, buf, 1-b.rank, 1, opts...); err != nil || b.rank == 0 {
		return err
	}
	return mpi.Send(b.world, buf, 0, 1, opts...)
}

func (b *bench) pingpong(bytes int) error { return bounce(b, b.a[:bytes]) }

var column = mpi.TypeOf[float64]().Vector(stridedDoubles, 1, stride)

func (b *bench) strided(int) error { return bounce(b, doubles(b.a), mpi.As(column, 1)) }

func (b *bench) stream(bytes int) error {
	requests := b.requests[:window]
	for i := range requests {
		if buf := b.a[i*bytes:][:bytes]; b.rank == 0 {
			requests[i] = mpi.Isend(b.world, buf, 1, 1)
		} else {
			requests[i] = mpi.Irecv(b.world, buf, 0, 1)
		}
	}
	if err := mpi.WaitAll(requests...); err != nil {
		return err
	}
	if b.rank == 1 {
		return mpi.Send[byte](b.world, nil, 0, 2)
	}
	_, err := mpi.Recv[byte](b.world, nil, 1, 2)
	return err
}

// deepQueue has messages arrive in the reverse of the order in which their receives were posted.
func (b *bench) deepQueue(depth int) error {
	for i := 0; b.rank == 1 && i < depth; i++ {
		b.requests[i] = mpi.Irecv(b.world, b.a[i*8:][:8], 0, i)
	}
	err := b.world.Barrier()
	for i := depth - 1; b.rank == 0 && i >= 0 && err == nil; i-- {
		err = mpi.Send(b.world, b.a[:8], 1, i)
	}
	if b.rank == 1 && err == nil {
		err = mpi.WaitAll(b.requests[:depth]...)
	}
	if err != nil {
		return err
	}
	return b.world.Barrier()
}

func (b *bench) allreduce(bytes int) error {
	return mpi.Allreduce(b.world, doubles(b.a[:bytes]), doubles(b.b[:bytes]), mpi.Sum)
}

func (b *bench) bcast(bytes int) error {
	if err := mpi.Bcast(b.world, b.a[:bytes], 0); err != nil {
		return err
	}
	return mpi.Bcast(b.world, b.a[:bytes], 1)
}

func (b *bench) alltoall(bytes int) error {
	there, back := b.a[:bytes*b.world.Size()], b.b[:bytes*b.world.Size()]
	if err := mpi.Alltoall(b.world, there, back); err != nil {
		return err
	}
	return mpi.Alltoall(b.world, back, there)
}
