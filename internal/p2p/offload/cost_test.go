package offload

import (
	"testing"

	"github.com/muster-mpi/muster/internal/p2p/list"
)

func TestCancelOfASendLooksAtNoOtherMessage(t *testing.T) {
	m := &Messenger{}
	m.early = map[uint64]*list.List[arrival]{}
	p := &peer{m: m, broken: true} // It is sent no answers.
	const count = 50
	for serial := range uint64(count) {
		a := &arrival{peer: p, header: header{serial: serial, kind: kindContiguous}}
		m.addEarly(a)
		a.node.Owner = nil // A walk now panics.
	}
	for i := range uint64(count) {
		m.judgeCancel(p, &header{serial: count - 1 - i})
	}
	if len(m.early) != 0 || !m.allEarly.order.Empty() {
		t.Error("messages are left")
	}
}
