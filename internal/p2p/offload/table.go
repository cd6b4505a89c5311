package offload

import "github.com/muster-mpi/muster/internal/p2p/list"

// A table is a map that keeps its values in order. Unlike a walk over a map, a walk over it costs nothing for the
// entries that it once had. The zero value is empty.
type table[K comparable, T any] struct {
	nodes map[K]*list.Node[T]
	order list.List[T]
}

func (t *table[K, T]) get(key K) *T {
	if node := t.nodes[key]; node != nil {
		return node.Owner
	}
	return nil
}

// put adds a value by a node of its own, unless the key is there.
func (t *table[K, T]) put(key K, node *list.Node[T], value *T) {
	if t.nodes == nil {
		t.nodes = map[K]*list.Node[T]{}
	}
	if t.nodes[key] == nil {
		t.nodes[key] = node
		t.order.Push(node, value)
	}
}

// remove does nothing if the key is not there.
func (t *table[K, T]) remove(key K) {
	if node := t.nodes[key]; node != nil {
		delete(t.nodes, key)
		t.order.Remove(node)
	}
}
