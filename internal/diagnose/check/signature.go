package check

import (
	"strings"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

// A Signature stands for the sequence of basic types in some data, and fits in a note. From the bottom it holds the
// kinds of the first few runs of one kind, for the report, and then a hash of all runs.
type Signature uint64

// untyped is the signature of data that matches any other: none at all, or any with bytes or packed data in it.
const untyped Signature = 0

const (
	kindBits   = 6
	kindsShown = 3
	kindMask   = 1<<kindBits - 1
)

// SignatureOf returns the signature of the first bytes of buf.
func SignatureOf(buf datatype.Buffer, bytes int) Signature {
	if bytes == 0 || buf.Type.Unit() == datatype.Of[byte]() {
		return untyped
	}
	var d digest
	if kind := buf.Type.Kind(); kind != datatype.NoKind {
		d.add(kind, bytes)
		return d.sum()
	}
	buf.Type.KindRuns(buf.Count, 0, func(_, length int, kind datatype.Kind) bool {
		d.add(kind, min(length, bytes))
		bytes -= length
		return bytes > 0 && !d.untyped
	})
	return d.sum()
}

// A digest merges neighbouring runs of one kind, so that it does not depend on how a type was built.
type digest struct {
	kind        datatype.Kind
	bytes, runs int
	first, hash uint64
	untyped     bool
}

func (d *digest) add(kind datatype.Kind, bytes int) {
	switch kind {
	case datatype.RawByte, datatype.Packed:
		d.untyped = true
	case datatype.Long, datatype.Address: // Go has one name for these, and a job may mix languages.
		kind = datatype.Int64
	case datatype.UnsignedLong:
		kind = datatype.Uint64
	}
	if kind != d.kind {
		d.endRun()
		d.kind, d.bytes = kind, 0
	}
	d.bytes += bytes
}

func (d *digest) endRun() {
	const goldenRatio = 0x9e3779b97f4a7c15
	if d.bytes == 0 {
		return
	}
	if d.runs < kindsShown {
		d.first |= uint64(d.kind) << (d.runs * kindBits)
	}
	d.runs++
	d.hash = (d.hash ^ d.hash>>32 + uint64(d.bytes)<<kindBits + uint64(d.kind)) * goldenRatio
}

func (d *digest) sum() Signature {
	d.endRun()
	if d.untyped {
		return untyped
	}
	const firstBits, markBits = kindsShown * kindBits, 2
	return Signature(d.hash>>(firstBits+markBits)<<firstBits | d.first)
}

// matches reports whether data of one signature may be received as the other.
func (s Signature) matches(other Signature) bool {
	return s == other || s == untyped || other == untyped
}

func (s Signature) String() string {
	var names []string
	for ; len(names) < kindsShown && s&kindMask != 0; s >>= kindBits {
		names = append(names, datatype.Kind(s&kindMask).String())
	}
	if len(names) == 1 {
		return names[0]
	}
	if len(names) == kindsShown {
		names = append(names, "...")
	}
	return "{" + strings.Join(names, ", ") + "}"
}

// Mismatch returns the finding that a rank has sent data of another signature than the caller receives, or nil.
func Mismatch(site errclass.Site, source int, sent, received Signature) error {
	if sent.matches(received) {
		return nil
	}
	as := received.String()
	if as == sent.String() {
		as = "another sequence that starts with the same types"
	}
	return Finding(site, errclass.Type, "mismatched types: rank %d sent %v, which is received as %s", source, sent, as)
}

// Note returns the label of a message of buf.
func Note(buf datatype.Buffer) uint64 { return p2p.NoteMark | uint64(SignatureOf(buf, buf.Size())) }

// Expect compares the note of the message that a messenger's receive gets with as much of buf as that fills.
func (c *Checker) Expect(receive *request.Request, site errclass.Site, buf datatype.Buffer) {
	receive.Observe(&expectation{c, site, buf})
}

type expectation struct {
	checker *Checker
	site    errclass.Site
	buf     datatype.Buffer
}

func (e *expectation) Released(r *request.Request) {
	if status := &r.Status; status.Err() == nil {
		e.site.Peer, e.site.Tag = status.Source, status.Tag
		status.SetErr(e.checker.Compare(e.site, r.Operation().(p2p.Receive).Label(), e.buf, status.Bytes()))
	}
}

// Compare reports and returns the finding that a message with a label does not suit the first bytes of buf.
func (c *Checker) Compare(site errclass.Site, label uint64, buf datatype.Buffer, bytes int) error {
	if !p2p.IsNote(label) {
		return nil
	}
	return c.Report(Mismatch(site, site.Peer, Signature(label&^p2p.NoteMark), SignatureOf(buf, bytes)))
}
