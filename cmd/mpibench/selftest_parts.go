package main

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/rma"
)

// Scattered data has a gap after each block.
const blockSize, blockStride = 7, 10

// scatter returns the memory of data that is scattered, and its type.
func scatter(data []byte) ([]byte, *mpi.Datatype) {
	blocks := len(data) / blockSize
	memory := guards(blocks*blockStride + guardSize)
	for i := range blocks {
		copy(memory[i*blockStride:], data[i*blockSize:][:blockSize])
	}
	return memory, mpi.TypeOf[byte]().Vector(blocks, blockSize, blockStride)
}

func layOut(data []byte, scattered bool) ([]byte, *mpi.Datatype) {
	if scattered {
		return scatter(data)
	}
	return guarded(data), mpi.TypeOf[byte]().Contiguous(len(data))
}

// A way is how a message is sent and received.
type way struct {
	name                                               string
	synchronous, late, scatteredSend, scatteredReceive bool
}

var ways = []way{
	{name: "message"},
	{name: "synchronous message", synchronous: true},
	{name: "unexpected message", late: true},
	{name: "message from scattered memory", scatteredSend: true},
	{name: "message into scattered memory", scatteredReceive: true},
}

func (t *selfTest) messages() error {
	for _, w := range ways {
		for _, size := range t.sizes {
			if w.scatteredSend || w.scatteredReceive {
				size -= size % blockSize
			}
			if err := t.exchange(w, size); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *selfTest) exchange(w way, size int) error {
	t.transfer++
	out, outType := layOut(t.data(t.comm.Rank(), size), w.scatteredSend)
	want, inType := layOut(t.data(t.from, size), w.scatteredReceive)
	in, send := guards(len(want)), mpi.Isend[byte]
	if w.synchronous {
		send = mpi.Issend[byte]
	}
	var sending, receiving mpi.Request
	var err error
	if w.late {
		sending = send(t.comm, out, t.to, 0, mpi.As(outType, 1))
		_, err = t.comm.Probe(t.from, 0)
		receiving = mpi.Irecv(t.comm, in, t.from, 0, mpi.As(inType, 1))
	} else {
		receiving = mpi.Irecv(t.comm, in, t.from, 0, mpi.As(inType, 1))
		_, err = mpi.Sendrecv(t.comm, []byte{}, t.from, 1, []byte{}, t.to, 1) // The receive is posted.
		sending = send(t.comm, out, t.to, 0, mpi.As(outType, 1))
	}
	_, sendErr := sending.Wait()
	_, receiveErr := receiving.Wait()
	t.check(fmt.Sprintf("%s of %d bytes", w.name, size), t.from, in, want)
	return cmp.Or(err, sendErr, receiveErr)
}

// inWindows runs body on a window of the program's memory, and on one of the library's.
func inWindows[T any](comm *mpi.Comm, length int, body func(*rma.Win[T]) error) error {
	for _, create := range []func() (*rma.Win[T], error){
		func() (*rma.Win[T], error) { return rma.Create(comm, make([]T, length)) },
		func() (*rma.Win[T], error) { return rma.Allocate[T](comm, length) },
	} {
		win, err := create()
		if err == nil {
			err = body(win)
		}
		if err == nil {
			err = win.Free()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *selfTest) windows() error {
	return inWindows(t.comm, slices.Max(t.sizes)/blockSize*blockStride+guardSize+blockSize, func(win *rma.Win[byte]) error {
		for _, size := range t.sizes {
			if err := cmp.Or(t.putAndGet(win, size, false), t.putAndGet(win, size-size%blockSize, true)); err != nil {
				return err
			}
		}
		return nil
	})
}

// putAndGet puts between fences, and gets the same data back under a lock.
func (t *selfTest) putAndGet(win *rma.Win[byte], size int, scattered bool) error {
	t.transfer++
	out, back := guarded(t.data(t.comm.Rank(), size)), guards(size+guardSize)
	want, layout := layOut(t.data(t.from, size), scattered)
	local, what := win.Local()[:len(want)], fmt.Sprintf("%d bytes", size)
	var as []rma.Option
	if scattered {
		as, what = append(as, rma.TargetAs(layout, 1)), what+", scattered"
	}
	copy(local, guards(len(want)))
	err := cmp.Or(win.Fence(0), win.Put(out[:size], t.to, 0, as...), win.Fence(rma.NoSucceed))
	t.check("put of "+what, t.from, local, want)
	err = cmp.Or(err, win.Lock(rma.LockShared, t.to, 0), win.Get(back[:size], t.to, 0, as...), win.Unlock(t.to), t.comm.Barrier())
	t.check("get of "+what, t.to, back, out)
	return err
}

// The places in the window of atomics.
const (
	counter = iota
	swapped
	sums
)

// atomics has two ranks update each window at once: its owner and another.
func (t *selfTest) atomics() error {
	const rounds, length = 16, 1000
	terms := func(rank int) []uint64 {
		words := make([]uint64, length)
		_, _ = binary.Decode(t.data(rank, 8*length), binary.LittleEndian, words) // It is long enough.
		return words
	}
	self := t.comm.Rank()
	return inWindows(t.comm, sums+length, func(win *rma.Win[uint64]) error {
		t.transfer++
		own, theirs := terms(self), terms(t.from)
		clear(win.Local())
		err := cmp.Or(t.comm.Barrier(), win.LockAll(0))
		for round, last := uint64(0), uint64(0); round < rounds; round++ {
			for _, target := range []int{t.to, self} {
				count, countErr := win.FetchAndOp(1, target, counter, mpi.Sum)
				err = cmp.Or(err, countErr, win.Accumulate(own, target, sums, mpi.Sum), win.Flush(target))
				if count < round || count >= 2*rounds {
					t.fault(target, "fetch-and-add number %d returned %d", round, count)
				}
			}
			old, swapErr := win.CompareAndSwap(own[round], last, t.to, swapped)
			t.check("compare-and-swap", t.to, bytesOf(old), bytesOf(last))
			err, last = cmp.Or(err, swapErr), own[round]
		}
		want := []uint64{counter: 2 * rounds, swapped: theirs[rounds-1]}
		for i := range own {
			want = append(want, rounds*(own[i]+theirs[i]))
		}
		err = cmp.Or(err, win.FlushAll(), t.comm.Barrier(), win.Sync())
		t.check("window after atomic updates", t.from, bytesOf(win.Local()...), bytesOf(want...))
		return cmp.Or(err, win.UnlockAll())
	})
}

func bytesOf(words ...uint64) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, words) // Numbers always have an encoding.
	return data
}
