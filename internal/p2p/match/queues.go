package match

import "github.com/muster-mpi/muster/internal/p2p/list"

// Both queues keep their entries in order and try the oldest first, which is all that orderly traffic needs.
// Only when that fails are the newer entries put in an index, each once, so matching takes constant amortized time.

// postedQueue holds the receives that wait for a message.
type postedQueue struct {
	count     *int // in fastpath.Rank
	order     list.List[receive]
	unindexed *list.Node[receive] // this entry and the later ones are not in the index
	index     index[receive]
	indexed   [patternCount]int
	serial    uint64         // of the last entry that was indexed
	byContext index[receive] // has the oldest entries, up to the last call of inContext
}

type postedEntry struct {
	inOrder             list.Node[receive]
	isPosted, isIndexed bool
	isGrouped           bool // in byContext, and so indexed too
	inIndex, inGroup    list.Node[receive]
	serial              uint64
}

func (q *postedQueue) add(r *receive) {
	r.isPosted, r.isIndexed = true, false
	q.order.Push(&r.inOrder, r)
	*q.count++
	if q.unindexed == nil {
		q.unindexed = &r.inOrder
	}
}

func (q *postedQueue) remove(r *receive) {
	if r.isIndexed {
		q.index.remove(r.key, &r.inIndex)
		q.indexed[r.key.pattern()]--
	}
	if r.isGrouped {
		r.isGrouped = false
		q.byContext.remove(wholeContext(r.key.context), &r.inGroup)
	}
	q.unlink(r)
}

// unlink removes a receive that is not in the index.
func (q *postedQueue) unlink(r *receive) {
	r.isPosted = false
	if q.unindexed == &r.inOrder {
		q.unindexed = r.inOrder.Next
	}
	q.order.Remove(&r.inOrder)
	*q.count--
}

// find returns the oldest receive that accepts a message, or nil.
func (q *postedQueue) find(message key) *receive {
	r := q.order.First()
	if r == nil || r.key.accepts(message) {
		return r
	}
	return q.search(message)
}

func (q *postedQueue) indexAll() {
	for ; q.unindexed != nil; q.unindexed = q.unindexed.Next {
		r := q.unindexed.Owner
		q.serial++
		r.isIndexed, r.serial = true, q.serial
		q.index.add(r.key, &r.inIndex, r)
		q.indexed[r.key.pattern()]++
	}
}

// inContext returns the receives of one context.
func (q *postedQueue) inContext(context uint64) list.List[receive] {
	q.indexAll()
	for r := range q.order.Backward {
		if r.isGrouped {
			break
		}
		r.isGrouped = true
		q.byContext.add(wholeContext(r.key.context), &r.inGroup, r)
	}
	return q.byContext.lookup(wholeContext(context))
}

func (q *postedQueue) search(message key) *receive {
	q.indexAll()
	var oldest *receive
	for p := range patternCount {
		if q.indexed[p] == 0 {
			continue
		}
		candidates := q.index.lookup(message.widened(p))
		if r := candidates.First(); r != nil && (oldest == nil || r.serial < oldest.serial) {
			oldest = r
		}
	}
	return oldest
}

// unexpectedQueue holds the messages that wait for a receive. A message is indexed under a pattern only when a
// receive of that pattern has had to search.
type unexpectedQueue struct {
	count     *int // in fastpath.Rank
	order     list.List[unexpectedMessage]
	unindexed [patternCount]*list.Node[unexpectedMessage]
	index     index[unexpectedMessage]
	// bySerial finds the message that a sender cancels. It is nil until then, and again once the queue is empty.
	bySerial map[messageID]*unexpectedMessage
}

// A messageID is a message's sender and its number on that link.
type messageID struct {
	peer   *peer
	serial uint64
}

type unexpectedEntry struct {
	inOrder   list.Node[unexpectedMessage]
	inIndex   [patternCount]list.Node[unexpectedMessage]
	isIndexed [patternCount]bool
}

func (q *unexpectedQueue) add(a *unexpectedMessage) {
	a.isIndexed = [patternCount]bool{}
	q.order.Push(&a.inOrder, a)
	*q.count++
	for p, first := range q.unindexed {
		if first == nil {
			q.unindexed[p] = &a.inOrder
		}
	}
	if q.bySerial != nil {
		q.bySerial[messageID{a.peer, a.serial}] = a
	}
}

func (q *unexpectedQueue) remove(a *unexpectedMessage) {
	for p := range patternCount {
		if a.isIndexed[p] {
			q.index.remove(keyOf(a.envelope).widened(p), &a.inIndex[p])
		} else if q.unindexed[p] == &a.inOrder {
			q.unindexed[p] = a.inOrder.Next
		}
	}
	q.order.Remove(&a.inOrder)
	*q.count--
	if q.bySerial != nil {
		delete(q.bySerial, messageID{a.peer, a.serial})
		if q.order.Empty() {
			q.bySerial = nil
		}
	}
}

// findByID returns a message if it is in the queue, or nil.
func (q *unexpectedQueue) findByID(id messageID) *unexpectedMessage {
	if q.bySerial == nil && !q.order.Empty() {
		q.bySerial = map[messageID]*unexpectedMessage{}
		for a := range q.order.All {
			q.bySerial[messageID{a.peer, a.serial}] = a
		}
	}
	return q.bySerial[id]
}

// find returns the oldest message that a receive accepts, or nil.
func (q *unexpectedQueue) find(wanted key) *unexpectedMessage {
	if a := q.order.First(); a == nil || wanted.accepts(keyOf(a.envelope)) {
		return a
	}
	candidates := q.search(wanted)
	return candidates.First()
}

// search returns all the messages that a receive accepts, oldest first.
func (q *unexpectedQueue) search(wanted key) list.List[unexpectedMessage] {
	p := wanted.pattern()
	for ; q.unindexed[p] != nil; q.unindexed[p] = q.unindexed[p].Next {
		a := q.unindexed[p].Owner
		a.isIndexed[p] = true
		q.index.add(keyOf(a.envelope).widened(p), &a.inIndex[p], a)
	}
	return q.index.lookup(wanted)
}
