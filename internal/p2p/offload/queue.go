package offload

import "github.com/muster-mpi/muster/internal/p2p/list"

// A queueEntry is where a value is in the one queue that it may be in.
type queueEntry[T any] struct {
	queue *list.List[T]
	node  list.Node[T]
}

func (p *queueEntry[T]) enqueue(queue *list.List[T], value *T) {
	p.queue = queue
	queue.Push(&p.node, value)
}

// dequeue does nothing if the value is in no queue.
func (p *queueEntry[T]) dequeue() {
	if p.queue != nil {
		p.queue.Remove(&p.node)
		p.queue = nil
	}
}
