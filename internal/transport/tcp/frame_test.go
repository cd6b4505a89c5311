package tcp

import (
	"reflect"
	"slices"
	"testing"
	"unsafe"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

// An outcome is all that a parser has done with a stream.
type outcome struct {
	recorder
	misfits, signals int
	failure          string
}

func (o *outcome) signal(form) { o.signals++ }

func (o *outcome) Deliver(from *proc.Peer, kind transport.Kind, header transport.Header, payload []byte) {
	if len(payload) > transport.MaxNetworkPayload || uintptr(unsafe.Pointer(unsafe.SliceData(payload)))%alignment != 0 {
		o.misfits++
	}
	o.recorder.Deliver(from, kind, header, payload)
}

// parseInReads gives a parser the stream in reads of at most the given size.
func parseInReads(t *testing.T, stream []byte, most int) *outcome {
	o := &outcome{}
	p, inbox := parser{receiver: o, signals: o, spares: &spares{}}, make([]byte, inboxSize)
	for len(stream) > 0 {
		n := copy(p.space(inbox), stream[:min(most, len(stream))])
		if err := p.advance(inbox, n); err != nil {
			o.failure = err.Error()
			break
		}
		stream = stream[n:]
		if len(p.partial) >= headerSize+transport.MaxNetworkPayload {
			t.Fatalf("the parser holds %d bytes", len(p.partial))
		}
	}
	if o.misfits > 0 {
		t.Fatalf("%d payloads were too large or not aligned", o.misfits)
	}
	return o
}

func encoded(h frameHeader, payload []byte) []byte {
	b := make([]byte, headerSize)
	h.put(b)
	b = append(b, payload...)
	if h.form == formPlain {
		b = append(b, make([]byte, padded(len(payload))-len(payload))...)
	}
	return b
}

func sampleStream() ([]byte, []frame) {
	header, placed := transport.Header{Context: 1 << 60, Label: 2, Source: -1, Tag: 3}, transport.Header{Label: 1}
	long := noise(transport.BulkPiece+5, 0)
	return slices.Concat(
			encoded(frameHeader{3, formPlain, 7, header}, []byte("abc")),
			encoded(frameHeader{5, formBulk, 0, placed}, []byte("defgh")),
			encoded(frameHeader{form: formAckRequest}, nil),
			encoded(frameHeader{len(long), formBulk, 8, header}, long),
			encoded(frameHeader{0, formPlain, 9, header}, nil),
		), []frame{
			{7, header, []byte("abc")}, {0, placed, []byte("defgh")},
			{8, header, long[:transport.BulkPiece]}, {8, header, long[transport.BulkPiece:]}, {9, header, []byte{}},
		}
}

func TestFramesAreTheSameHoweverTheStreamIsCut(t *testing.T) {
	stream, want := sampleStream()
	for _, most := range []int{1, 2, 7, 31, 32, 33, 75, 1000, inboxSize} {
		if got := parseInReads(t, stream, most); !reflect.DeepEqual(got.frames, want) || got.signals != 1 || got.failure != "" {
			t.Errorf("reads of %d bytes gave %d frames, %d signals and %q", most, len(got.frames), got.signals, got.failure)
		}
	}
}

func TestFramePastItsLimitIsRefusedByItsHeader(t *testing.T) {
	for _, h := range []frameHeader{
		{size: transport.MaxNetworkPayload + 1}, {size: transport.MaxBulk + 1, form: formBulk}, {form: formBulk},
		{size: 1<<31 - 1}, {size: 1, form: formAckRequest}, {size: 8, form: formAck}, {form: formAck + 1},
	} {
		if got := parseInReads(t, encoded(h, nil), inboxSize); got.failure == "" || len(got.frames) > 0 {
			t.Errorf("%+v was let through", h)
		}
	}
}

func FuzzFrames(f *testing.F) {
	stream, _ := sampleStream()
	f.Add(stream, uint8(40))
	f.Add(stream[:120], uint8(0))
	f.Fuzz(func(t *testing.T, stream []byte, cut uint8) {
		whole, pieces := parseInReads(t, stream, inboxSize), parseInReads(t, stream, int(cut)+1)
		if !reflect.DeepEqual(whole, pieces) {
			t.Errorf("reads of %d bytes change the outcome", int(cut)+1)
		}
	})
}
