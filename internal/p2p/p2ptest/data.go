package p2ptest

import (
	"errors"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
)

func messagesOfEverySizeArriveWhole(r *rank) {
	for _, size := range []int{0, 1, 8, 16, 17, 200, 4000, 4097, 16<<10 - 1, 16 << 10, 16<<10 + 1, 64<<10 + 1, 1<<20 + 3} {
		for step := range Ranks { // to itself too
			to, from := (r.self+step)%Ranks, (r.self+Ranks-step)%Ranks
			for _, mode := range []p2p.Mode{p2p.Standard, p2p.Synchronous} {
				sending := r.Send(r.world[to], r.envelope(r.self, size), datatype.FromBytes(pattern(r.self, size)), mode)
				r.expect(from, size, pattern(from, size))
				r.wait(sending)
			}
		}
	}
}

// spread returns a buffer that packs to data, with a gap of two bytes after every three, and its memory.
func (r *rank) spread(data []byte) (datatype.Buffer, []byte) {
	memory := make([]byte, len(data)/3*5)
	for i, b := range data {
		memory[i/3*5+i%3] = b
	}
	buf, err := datatype.View(memory, 0, datatype.Byte.Vector(len(data)/3, 3, 5), 1)
	if err != nil {
		r.Fatal(err)
	}
	return buf, memory
}

func scatteredDataArrivesWhole(r *rank) {
	for _, size := range []int{30, 600_000} {
		data := pattern(1, size)
		scattered, want := r.spread(data)
		switch r.self {
		case 1:
			for _, buf := range []datatype.Buffer{scattered, scattered, datatype.FromBytes(data)} {
				r.wait(r.Send(r.world[0], r.envelope(1, 0), buf, p2p.Standard))
			}
		case 0:
			r.expect(1, 0, data)
			for range 2 {
				buf, memory := r.spread(make([]byte, size))
				r.wait(r.Recv(r.world[1], r.envelope(1, 0), buf))
				r.same(memory, want)
			}
		}
	}
}

type collector struct {
	data      []byte
	misplaced bool
}

func (c *collector) Take(offset int, piece []byte) {
	c.misplaced = c.misplaced || offset != len(c.data) || offset%p2p.SinkAlignment != 0
	c.data = append(c.data, piece...)
}

func aSinkGetsAlignedPiecesInOrder(r *rank) {
	for _, size := range []int{short, 600_001} {
		switch r.self {
		case 1:
			r.send(0, 0, pattern(2, size))
		case 0:
			var c collector
			r.describes(r.wait(r.RecvInto(r.world[1], r.envelope(1, 0), size+1, &c)), 1, 0, size)
			r.same(c.data, pattern(2, size))
			if c.misplaced {
				r.Fatal("a piece was out of place")
			}
		}
	}
}

func aMessageThatDoesNotFitIsTruncated(r *rank) {
	for _, size := range shortAndLong {
		for _, room := range []int{0, size / 2} {
			r.inBothOrders(func() func() {
				buf := make([]byte, size)
				receiving := r.irecv(anySource, anyTag, buf[:room])
				return func() {
					status, err := receiving.Await()
					r.describes(status, 1, 5, room)
					if !errors.Is(err, errclass.Truncate) {
						r.Fatalf("the error is %v", err)
					}
					r.same(buf, slices.Concat(pattern(3, size)[:room], make([]byte, size-room)))
				}
			}, func() func() { return r.waiter(r.isend(0, 5, pattern(3, size))) })
		}
	}
}

func anotherLabelFailsTheReceive(r *rank) {
	const sent, wanted = 1<<63 + 5, 5
	for _, size := range shortAndLong {
		envelope := r.envelope(1, 0)
		r.inBothOrders(func() func() {
			envelope.Label = wanted
			receiving := r.Recv(r.world[1], envelope, datatype.FromBytes(make([]byte, size)))
			return func() {
				status, err := receiving.Await()
				r.describes(status, 1, 0, 0)
				if !errors.Is(err, p2p.LabelMismatch{Got: sent, Want: wanted}) {
					r.Fatalf("the error is %v", err)
				}
			}
		}, func() func() {
			envelope.Label = sent
			return r.waiter(r.Send(r.world[0], envelope, datatype.FromBytes(pattern(4, size)), p2p.Standard))
		})
	}
}

func aSynchronousSendWaitsForItsReceive(r *rank) {
	for _, size := range []int{0, short, long} {
		if r.self != 1 {
			if r.self == 0 {
				r.probe(1, 0) // A probe is no receive.
			}
			r.barrier()
			r.barrier()
			if r.self == 0 {
				r.expect(1, 0, pattern(5, size))
			}
			continue
		}
		sending := r.issend(0, 0, pattern(5, size))
		r.barrier()
		if sending.Completed() {
			r.Fatalf("the send of %d bytes completed without a receive", size)
		}
		r.barrier()
		r.wait(sending)
	}
}
