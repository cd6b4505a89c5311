package collect

// maxUnpaired bounds the memory for messages of which only one end has been reported.
const maxUnpaired = 1 << 19

// A matchKey is what both ends know of a message. Those of one matchKey are received in the order of their sending. The
// size is part of it since a small message may finish before a large one that matched first.
type matchKey struct {
	receiver                    address
	context, source, tag, bytes int64
}

// An end is the start of a send, or the finish of a receive.
type end struct {
	rowID
	time int64
	who  address
	sent bool
}

// arrows pairs the ends of messages, which are reported in either order.
type arrows struct {
	waiting   map[matchKey][]end // those of a matchKey are all sends or all receives
	count     int
	drawn     int64
	abandoned bool
}

func (t *timeline) message(key matchKey, e end) {
	a := &t.arrows
	queue := a.waiting[key]
	switch {
	case a.abandoned:
		t.mark(key, e, nil)
	case len(queue) == 0 || queue[0].sent == e.sent:
		a.waiting[key] = append(queue, e)
		a.count++
		if a.count == maxUnpaired {
			t.abandonArrows() // For good: after one end is forgotten, the later ones would be paired wrongly.
		}
	default:
		a.count--
		if len(queue) == 1 {
			delete(a.waiting, key)
		} else {
			a.waiting[key] = queue[1:]
		}
		t.arrow(key, queue[0], e)
	}
}

func (t *timeline) arrow(key matchKey, send, receive end) {
	if receive.sent {
		send, receive = receive, send
	}
	// The clocks of two hosts may be further apart than a message takes, and Perfetto drops an arrow into the past.
	receive.time = max(receive.time, send.time+1)
	t.arrows.drawn++
	t.mark(key, send, &receive)
	t.mark(key, receive, &send)
}

// mark writes an end as a slice without length, which cannot break the nesting of calls. The other end may be nil.
func (t *timeline) mark(key matchKey, e end, other *end) {
	name, flow := "receive", `,"flow_in":true`
	if e.sent {
		name, flow = "send", `,"flow_out":true`
	}
	f := t.file.open("X", name, e.rowID).raw(`,"ts":`).time(e.time).raw(`,"dur":0`)
	if other != nil {
		f.raw(flow).raw(`,"bind_id":`).number(t.arrows.drawn)
	}
	f.raw(`,"args":{"tag":`).number(key.tag).raw(`,"bytes":`).number(key.bytes)
	if e.sent {
		f.raw(`,"to":`).number(int64(key.receiver.rank))
	} else if other != nil {
		f.raw(`,"from":`).number(int64(other.who.rank))
	}
	f.raw("}}")
}

// abandonArrows writes the ends that are waiting, and all later ones, without arrows.
func (t *timeline) abandonArrows() {
	for key, queue := range t.arrows.waiting {
		for _, e := range queue {
			t.truncated = t.truncated || t.file.full()
			if !t.truncated {
				t.mark(key, e, nil)
			}
		}
	}
	t.arrows.waiting, t.arrows.abandoned = nil, true
}
