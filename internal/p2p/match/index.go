package match

import (
	"math/bits"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/list"
	"github.com/muster-mpi/muster/internal/request"
)

// A key is the part of an envelope that matching looks at.
type key struct {
	context     uint64
	source, tag int32
}

func keyOf(e p2p.Envelope) key { return key{e.Context, e.Source, e.Tag} }

// wholeContext is the key that accepts every message of a context.
func wholeContext(context uint64) key { return key{context, request.AnySource, request.AnyTag} }

// A pattern says which parts of a key are wildcards.
type pattern uint8

const (
	exact        pattern = 0
	wildSource   pattern = 1
	wildTag      pattern = 2
	patternCount pattern = 4
)

func (k key) pattern() pattern {
	p := exact
	if k.source == request.AnySource {
		p |= wildSource
	}
	if k.tag == request.AnyTag {
		p |= wildTag
	}
	return p
}

// widened returns the key of the receives of one pattern that match a message with key k.
func (k key) widened(p pattern) key {
	if p&wildSource != 0 {
		k.source = request.AnySource
	}
	if p&wildTag != 0 {
		k.tag = request.AnyTag
	}
	return k
}

func (k key) accepts(message key) bool {
	return k.context == message.context &&
		(k.source == message.source || k.source == request.AnySource) &&
		(k.tag == message.tag || k.tag == request.AnyTag)
}

func (k key) hash() uint64 {
	high, low := bits.Mul64(k.context^0x9e3779b97f4a7c15, (uint64(uint32(k.source))<<32|uint64(uint32(k.tag)))^0xd6e8feb86659fd93)
	return high ^ low
}

// An index maps keys to lists, by open addressing. Unlike a Go map it never allocates once it has grown.
type index[T any] struct {
	buckets []bucket[T] // a power of two of them; one with an empty list is free
	used    int
}

type bucket[T any] struct {
	key key
	list.List[T]
}

// find returns the place of k's bucket, or of the free one where it belongs.
func (x *index[T]) find(k key) int {
	mask := len(x.buckets) - 1
	i := int(k.hash()) & mask
	for !x.buckets[i].Empty() && x.buckets[i].key != k {
		i = (i + 1) & mask
	}
	return i
}

func (x *index[T]) lookup(k key) list.List[T] {
	if x.used == 0 {
		return list.List[T]{}
	}
	return x.buckets[x.find(k)].List
}

func (x *index[T]) add(k key, n *list.Node[T], owner *T) {
	if 2*x.used >= len(x.buckets) {
		x.grow()
	}
	b := &x.buckets[x.find(k)]
	if b.Empty() {
		b.key = k
		x.used++
	}
	b.Push(n, owner)
}

func (x *index[T]) grow() {
	old := x.buckets
	x.buckets = make([]bucket[T], max(16, 2*len(old)))
	for _, b := range old {
		if !b.Empty() {
			x.buckets[x.find(b.key)] = b
		}
	}
}

func (x *index[T]) remove(k key, n *list.Node[T]) {
	hole := x.find(k)
	x.buckets[hole].Remove(n)
	if !x.buckets[hole].Empty() {
		return
	}
	x.used--
	// Move up the buckets that probed past this one, so that no search stops short at the hole.
	mask := len(x.buckets) - 1
	for i := (hole + 1) & mask; !x.buckets[i].Empty(); i = (i + 1) & mask {
		if home := int(x.buckets[i].key.hash()); (i-home)&mask >= (i-hole)&mask {
			x.buckets[hole], x.buckets[i] = x.buckets[i], bucket[T]{}
			hole = i
		}
	}
}
