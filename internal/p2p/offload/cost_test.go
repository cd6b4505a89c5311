package offload

import (
	"testing"

	"github.com/muster-mpi/muster/internal/p2p/list"
)

func TestCancelOfASendLooksAtNoOtherMessage(t *testing.T) {
	m := &Messenger{}
	m.unexpected = map[uint64]*list.List[unexpectedMessage]{}
	p := &peer{m: m, broken: true} // It is sent no answers.
	const count = 50
	for serial := range uint64(count) {
		a := &unexpectedMessage{peer: p, header: header{serial: serial, kind: kindContiguous}}
		m.addUnexpected(a)
		a.node.Owner = nil // A walk now panics.
	}
	for i := range uint64(count) {
		m.answerCancel(p, &header{serial: count - 1 - i})
	}
	if len(m.unexpected) != 0 || !m.allUnexpected.order.Empty() {
		t.Error("messages are left")
	}
}
