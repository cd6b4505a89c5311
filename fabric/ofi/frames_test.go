//go:build ofi

package ofi

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
)

type tagList []int32

func (l *tagList) Deliver(_ *proc.Peer, _ transport.Kind, h transport.Header, _ []byte) {
	*l = append(*l, h.Tag)
}
func (*tagList) Lose(*proc.Peer, error) {}

// receiverOnly returns rank 0's end of a fabric with no provider, and its link to rank 1.
func receiverOnly(t *testing.T) (*link, *tagList) {
	engine, tags := progress.New(progress.SharedProcess, 0), new(tagList)
	t.Cleanup(func() { engine.Stop(nil) })
	table := proc.NewTable(proc.NewJob("job", []string{"a", "b"}), 0)
	f := &fabric{jobMask: 0x1234567, FabricConfig: transport.FabricConfig{
		Engine: engine, Table: table, Receiver: tags, Timeout: time.Second, DeathGrace: time.Hour,
	}}
	return f.link(table.World[1]), tags
}

func packetOf(sender uint32, kind transport.Kind, c count, tag int32) []byte {
	packet := make([]byte, headerSize)
	*headerOf(packet) = frameHeader{transport.Header{Tag: tag}, sender, uint32(c) | uint32(kind)}
	return packet
}

func TestFramesThatCompleteInAnyOrderAreDeliveredInOrder(t *testing.T) {
	const frames = 100
	l, tags := receiverOnly(t)
	l.heard -= frames / 2 * oneFrame // The count wraps around half-way.
	first := l.heard
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(frames) {
		l.t.take(packetOf(1^l.t.jobMask, 0, first+count(i)*oneFrame, int32(i)))
	}
	if len(*tags) != frames || !slices.IsSorted(*tags) || l.hasWork() {
		t.Errorf("delivered %v", *tags)
	}
}

func TestPacketsOfStrangersAreIgnored(t *testing.T) {
	l, tags := receiverOnly(t)
	for _, packet := range [][]byte{
		nil, make([]byte, headerSize-1), packetOf(1, 0, 0, 0), packetOf(2^l.t.jobMask, 0, 0, 0),
		packetOf(1|remoteBit, 0, 0, 0), append(packetOf(1|remoteBit, 0, 0, 0), "some other job.."...),
	} {
		l.t.take(packet)
	}
	if len(*tags) > 0 || len(l.t.opened) > 1 {
		t.Errorf("delivered %v, on %d links", *tags, len(l.t.opened))
	}
}

func TestFrameThatNeverComesFailsTheLink(t *testing.T) {
	for _, kind := range []transport.Kind{0, kindAsk} {
		l, _ := receiverOnly(t)
		l.t.take(packetOf(1^l.t.jobMask, kind, oneFrame, 0))
		if l.advance(); l.state == failed {
			t.Fatal("the link failed at once")
		}
		l.t.clock += 2 * l.t.Timeout
		if l.advance(); l.state != failed {
			t.Errorf("a later packet of kind %d left the link in state %d", kind, l.state)
		}
	}
}
