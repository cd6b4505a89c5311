package collect

// mostWaiting bounds the memory for messages of which only one end has been reported.
const mostWaiting = 1 << 19

// A route is what both ends know of a message. Those of one route are received in the order of their sending. The
// size is part of it since a small message may finish before a large one that matched first.
type route struct {
	receiver                    address
	context, source, tag, bytes int64
}

// An end is the start of a send, or the finish of a receive.
type end struct {
	place
	time int64
	who  address
	sent bool
}

// arrows pairs the ends of messages, which are reported in either order.
type arrows struct {
	waiting   map[route][]end // those of a route are all sends or all receives
	count     int
	drawn     int64
	abandoned bool
}

func (t *timeline) message(way route, e end) {
	a := &t.arrows
	queue := a.waiting[way]
	switch {
	case a.abandoned:
		t.mark(way, e, nil)
	case len(queue) == 0 || queue[0].sent == e.sent:
		a.waiting[way] = append(queue, e)
		if a.count++; a.count == mostWaiting {
			t.abandonArrows() // For good: after one end is forgotten, the later ones would be paired wrongly.
		}
	default:
		if a.count--; len(queue) == 1 {
			delete(a.waiting, way)
		} else {
			a.waiting[way] = queue[1:]
		}
		t.arrow(way, queue[0], e)
	}
}

func (t *timeline) arrow(way route, send, receive end) {
	if receive.sent {
		send, receive = receive, send
	}
	// The clocks of two hosts may be further apart than a message takes, and Perfetto drops an arrow into the past.
	receive.time = max(receive.time, send.time+1)
	t.arrows.drawn++
	t.mark(way, send, &receive)
	t.mark(way, receive, &send)
}

// mark writes an end as a slice without length, which cannot break the nesting of calls. The other end may be nil.
func (t *timeline) mark(way route, e end, other *end) {
	name, flow := "receive", `,"flow_in":true`
	if e.sent {
		name, flow = "send", `,"flow_out":true`
	}
	f := t.file.open("X", name, e.place).raw(`,"ts":`).time(e.time).raw(`,"dur":0`)
	if other != nil {
		f.raw(flow).raw(`,"bind_id":`).number(t.arrows.drawn)
	}
	f.raw(`,"args":{"tag":`).number(way.tag).raw(`,"bytes":`).number(way.bytes)
	if e.sent {
		f.raw(`,"to":`).number(int64(way.receiver.rank))
	} else if other != nil {
		f.raw(`,"from":`).number(int64(other.who.rank))
	}
	f.raw("}}")
}

// abandonArrows writes the ends that are waiting, and all later ones, without arrows.
func (t *timeline) abandonArrows() {
	for way, queue := range t.arrows.waiting {
		for _, e := range queue {
			if t.cut = t.cut || t.file.full(); !t.cut {
				t.mark(way, e, nil)
			}
		}
	}
	t.arrows.waiting, t.arrows.abandoned = nil, true
}
