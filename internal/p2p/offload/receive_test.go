package offload_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/offload"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/rank"
)

// A watched fabric notes the memory that it was last given for the middle of a message.
type watched struct {
	offload.Fabric
	offload.ContextObserver
	middle []byte
}

func (w *watched) RecvScattered(op offload.Op, pattern offload.Pattern, first, middle, last []byte) error {
	err := w.Fabric.(offload.Scatterer).RecvScattered(op, pattern, first, middle, last)
	if err == nil {
		w.middle = middle
	}
	return err
}

func TestFabricFillsTheBufferOfAPostedReceiveAndNothingBeyondTheMessage(t *testing.T) {
	const room = 2000
	for _, eagerLimit := range []int{0, 16 << 10} { // With the first, even the shortest message comes as an RTS.
		fabric := &watched{}
		runWith(t, func(job offload.Job) (_ offload.Fabric, err error) {
			fabric.Fabric, err = roomy().Open(job)
			fabric.ContextObserver = fabric.Fabric.(offload.ContextObserver)
			return fabric, err
		}, 1, param.Values{param.EagerLimit.Name: eagerLimit}, func(t *testing.T, r *rank.Rank) {
			r.Engine.Lock()
			defer r.Engine.Unlock()
			direct := 0
			for i, size := range []int{0, 1, 63, 64, 65, 66, room - 1, room, room, room + 1, room + 1, 16 << 10, long} {
				data, memory, want := make([]byte, size), make([]byte, room+8), make([]byte, room+8)
				for j := range data {
					data[j] = byte(1 + j%251)
				}
				copy(want[:room], data)
				receiving := r.Messenger.Recv(r.Table.Self, p2p.Envelope{}, datatype.FromBytes(memory[:room]))
				if n := len(fabric.middle); n > 0 && &fabric.middle[n-1] == &memory[room-1] {
					direct++
				}
				must(t, await(r.Messenger.Send(r.Table.Self, p2p.Envelope{}, datatype.FromBytes(data), p2p.Mode(i%2))))
				if err := await(receiving); errors.Is(err, errclass.Truncate) != (size > room) || !bytes.Equal(memory, want) {
					t.Errorf("a message of %d bytes left the wrong bytes, or the error %v", size, err)
				}
			}
			if direct == 0 { // Not all need be: the fabric may be busy.
				t.Error("the fabric was never given the buffer")
			}
		})
	}
}
