package p2ptest

import (
	"math"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

// sendMany starts n sends to rank 0. The ith has pattern i, and the tag and size that describe gives.
func (r *rank) sendMany(n int, describe func(i int) (tag, size int)) (sends []*request.Request) {
	for i := range n {
		tag, size := describe(i)
		sends = append(sends, r.isend(0, tag, pattern(i, size)))
	}
	return sends
}

func messagesDoNotOvertake(r *rank) {
	const count = 60
	describe := func(i int) (tag, size int) { return i % 3, []int{short, 5000, long, 0}[i%4] }
	if r.self != 0 {
		r.wait(r.sendMany(count, describe)...)
		return
	}
	var next [Ranks]int
	buf := make([]byte, long)
	for i := range (Ranks - 1) * count {
		if i%7 == 0 {
			r.probe(anySource, anyTag)
		}
		status := r.wait(r.irecv(anySource, anyTag, buf))
		tag, size := describe(next[status.Source])
		r.describes(status, status.Source, tag, size)
		r.same(buf[:size], pattern(next[status.Source], size))
		next[status.Source]++
	}
}

func receivesMatchInTheOrderOfPosting(r *rank) {
	const count = 16
	for _, tag := range []int{7, math.MaxInt32} {
		r.inBothOrders(func() func() {
			bufs, receives := make([][short]byte, count), []*request.Request{}
			for i := range bufs {
				receives = append(receives, r.irecv([]int{anySource, 1}[i%2], []int{anyTag, tag}[i/2%2], bufs[i][:]))
			}
			return func() {
				for i, receiving := range receives {
					r.describes(r.wait(receiving), 1, tag, short)
					r.same(bufs[i][:], pattern(i, short))
				}
			}
		}, func() func() { return r.waiter(r.sendMany(count, func(int) (int, int) { return tag, short })...) })
	}
}

func contextsSourcesAndTagsKeepMessagesApart(r *rank) {
	var envelopes []p2p.Envelope
	for _, context := range []uint64{r.context, r.context + 1, r.context + 1<<63} {
		for _, source := range []int32{0, 1, 1 << 20, math.MaxInt32} {
			for _, tag := range []int32{0, 1, 1 << 30, math.MaxInt32} {
				envelopes = append(envelopes, p2p.Envelope{Context: context, Source: source, Tag: tag})
			}
		}
	}
	r.inBothOrders(func() func() {
		bufs, receives := make([][short]byte, len(envelopes)), make([]*request.Request, len(envelopes))
		for i, envelope := range slices.Backward(envelopes) {
			receives[i] = r.Recv(r.world[1], envelope, datatype.FromBytes(bufs[i][:]))
		}
		return func() {
			for i, envelope := range envelopes {
				r.describes(r.wait(receives[i]), int(envelope.Source), int(envelope.Tag), short)
				r.same(bufs[i][:], pattern(i, short))
			}
		}
	}, func() func() {
		var sends []*request.Request
		for i, envelope := range envelopes {
			sends = append(sends, r.Send(r.world[0], envelope, datatype.FromBytes(pattern(i, short)), p2p.Standard))
		}
		return r.waiter(sends...)
	})
}

func aProbeDescribesWhatAReceiveTakes(r *rank) {
	sizes, tags := []int{long, 0, short, short}, []int{1, 2, math.MaxInt32, 2}
	if r.self == 1 {
		r.wait(r.sendMany(len(sizes), func(i int) (int, int) { return tags[i], sizes[i] })...)
	}
	if r.self != 0 {
		return
	}
	r.describes(r.probe(1, 2), 1, 2, 0) // out of turn
	for i, size := range sizes {
		var status request.Status
		r.spinUntil(func() (found bool) {
			status, found = r.Probe(r.envelope(anySource, anyTag))
			return found
		})
		r.describes(status, 1, tags[i], size)
		if _, found := r.Probe(r.envelope(2, anyTag)); found {
			r.Fatal("a probe found a message that was never sent")
		}
		r.expect(1, anyTag, pattern(i, size))
	}
}

func aClaimedMessageIsOutOfMatching(r *rank) {
	for _, size := range []int{0, short, long} {
		r.inBothOrders(func() func() {
			return func() {
				var claimed *request.Request
				r.spinUntil(func() bool {
					claimed = r.Claim(r.envelope(anySource, anyTag))
					return claimed != nil
				})
				r.describes(claimed.Status, 1, 3, size)
				r.expect(1, 3, pattern(1, size))
				buf := make([]byte, size)
				r.RecvClaimed(claimed, datatype.FromBytes(buf))
				r.describes(r.wait(claimed), 1, 3, size)
				r.same(buf, pattern(0, size))
			}
		}, func() func() { return r.waiter(r.sendMany(2, func(int) (int, int) { return 3, size })...) })
	}
}

// many is more than the queues of most fabrics hold.
const many = 2500

func theAwaitedMessageGetsPastAFlood(r *rank) {
	describe := func(i int) (tag, size int) { return i / (many - 1), i % 300 }
	switch r.self {
	case 1:
		r.wait(r.sendMany(many, describe)...)
	case 0:
		for i := range many {
			i = (i + many - 1) % many // the last first
			tag, size := describe(i)
			r.expect(1, tag, pattern(i, size))
		}
	}
}

func theLastOfManyReceivesCanMatchFirst(r *rank) {
	bufs, receives := make([][short]byte, many), []*request.Request{}
	for tag := 0; tag < many && r.self == 0; tag++ {
		receives = append(receives, r.irecv(1, tag, bufs[tag][:]))
	}
	r.barrier()
	if r.self == 1 {
		r.wait(r.issend(0, many-1, pattern(many-1, short)))
		r.wait(r.sendMany(many-1, func(i int) (int, int) { return i, short })...)
	}
	for tag, receiving := range receives {
		r.wait(receiving)
		r.same(bufs[tag][:], pattern(tag, short))
	}
}

func forgottenContextsLoseNothing(r *rank) {
	const contexts = 40
	first, next, previous := r.context, (r.self+1)%Ranks, (r.self+Ranks-1)%Ranks
	var sends []*request.Request
	for round := range 2 {
		for r.context = first; r.context < first+contexts; r.context++ {
			sends = append(sends, r.isend(next, 0, pattern(int(r.context-first)+round, short)), r.isend(next, 1, nil))
			r.expect(previous, 1, nil)
			r.Forget(r.context)
		}
	}
	for r.context = first; r.context < first+contexts; r.context++ {
		for round := range 2 {
			r.expect(anySource, anyTag, pattern(int(r.context-first)+round, short))
		}
	}
	r.wait(sends...)
}
