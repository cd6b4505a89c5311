package offload

import "github.com/muster-mpi/muster/internal/p2p/list"

// A place is where a value is in the one queue that it may be in.
type place[T any] struct {
	queue *list.List[T]
	node  list.Node[T]
}

func (p *place[T]) enter(queue *list.List[T], value *T) {
	p.queue = queue
	queue.Push(&p.node, value)
}

// leave does nothing if the value is in no queue.
func (p *place[T]) leave() {
	if p.queue != nil {
		p.queue.Remove(&p.node)
		p.queue = nil
	}
}
