package datatype_test

import (
	"bytes"
	"slices"
	"testing"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/datatype/typetest"
)

// forRandomTypes checks a property, which returns what is wrong, on seeded types.
func forRandomTypes(t *testing.T, n int, property func(g *typetest.Generator, m typetest.Model) string) {
	t.Helper()
	for seed := range uint64(n) {
		g := typetest.New(seed)
		m := g.Any(1 + g.Rand.IntN(4))
		if err := m.Type.Err(); err != nil {
			t.Fatalf("seed %d: %v: %v", seed, m, err)
		}
		if wrong := property(g, m); wrong != "" {
			t.Fatalf("seed %d: wrong %s: %v", seed, wrong, m)
		}
	}
}

func TestBoundsFollowTheTypeMap(t *testing.T) {
	forRandomTypes(t, 3000, func(_ *typetest.Generator, m typetest.Model) string {
		offsets := m.Offsets(1)
		lo, hi := 0, 0
		if len(offsets) > 0 {
			lo, hi = slices.Min(offsets), slices.Max(offsets)+1
		}
		lb, extent := m.Type.Bounds()
		trueLB, trueExtent := m.Type.TrueBounds()
		switch {
		case m.Type.Size() != len(offsets):
			return "size"
		case lb != m.LB || extent != m.Extent():
			return "bounds"
		case trueLB != lo || trueExtent != hi-lo:
			return "true bounds"
		}
		return ""
	})
}

// inPieces calls move on random pieces of p, the last of which may reach beyond size.
func inPieces(g *typetest.Generator, p []byte, size int, move func([]byte) int) bool {
	most := 1 + g.Rand.IntN(size+1)>>g.Rand.IntN(8)
	for done := 0; done < size; {
		piece := p[done:min(done+g.Rand.IntN(most+1), len(p))]
		n := move(piece)
		if n != min(len(piece), size-done) {
			return false
		}
		done += n
	}
	return move(p[size:]) == 0
}

func TestCursorPacksAndUnpacksInPiecesOfAnySize(t *testing.T) {
	forRandomTypes(t, 2000, func(g *typetest.Generator, m typetest.Model) string {
		count := g.Rand.IntN(4)
		if len(m.Elements) < 20 {
			count = g.Rand.IntN(150)
		}
		memory := m.Memory(count, 1)
		want := append(memory.Packed(), 0, 0, 0)
		size, got := len(want)-3, make([]byte, len(want))
		var cursor datatype.Cursor
		cursor.Reset(memory.Buffer)
		if !inPieces(g, got, size, cursor.Pack) || !bytes.Equal(got, want) {
			return "packing"
		}
		from := g.Rand.IntN(size + 1)
		cursor.Seek(from)
		if !bytes.Equal(got[:cursor.Pack(got)], want[from:size]) {
			return "packing after a seek"
		}
		if own, ok := memory.Buffer.Bytes(); ok && !bytes.Equal(own, want[:size]) {
			return "contiguous bytes"
		}
		// Bytes that overlap were packed from one place, so they unpack alike in any order.
		target := m.Memory(count, 2)
		expected := target.Unpacked(want)
		cursor.Reset(target.Buffer)
		if !inPieces(g, want, size, cursor.Unpack) || !bytes.Equal(target.Bytes, expected) {
			return "unpacking"
		}
		return ""
	})
}

func TestCopyConvertsBetweenAnyTwoLayouts(t *testing.T) {
	forRandomTypes(t, 400, func(g *typetest.Generator, m typetest.Model) string {
		src, other := m.Memory(g.Rand.IntN(12), 1), g.Receivable(2)
		dst := other.Memory(src.Buffer.Size()/other.Type.Size()+g.Rand.IntN(2), 2)
		want := dst.Unpacked(src.Packed())
		if datatype.Copy(dst.Buffer, src.Buffer) != min(dst.Buffer.Size(), src.Buffer.Size()) || !bytes.Equal(dst.Bytes, want) {
			return "copy to " + other.Source
		}
		return ""
	})
}

func TestRunsAndSignatureFollowTheTypeMap(t *testing.T) {
	forRandomTypes(t, 1000, func(g *typetest.Generator, m typetest.Model) string {
		want := m.Offsets(2)
		from := g.Rand.IntN(len(want) + 1)
		var offsets []int
		for disp, length := range m.Type.Runs(2, from) {
			for i := range length {
				offsets = append(offsets, disp+i)
			}
		}
		if !slices.Equal(offsets, want[from:]) {
			return "runs"
		}
		var kinds []datatype.Kind
		for kind, n := range m.Type.Signature() {
			kinds = append(kinds, slices.Repeat([]datatype.Kind{kind}, n)...)
		}
		if !slices.EqualFunc(kinds, m.Elements, func(k datatype.Kind, e typetest.Element) bool { return k == e.Kind }) {
			return "signature"
		}
		return ""
	})
}

func TestElementsAndBytesConvertBothWays(t *testing.T) {
	forRandomTypes(t, 1000, func(_ *typetest.Generator, m typetest.Model) string {
		offset := 0
		for i, e := range slices.Concat(m.Elements, m.Elements) {
			if n, ok := m.Type.ElementBytes(i); n != offset || !ok {
				return "byte count"
			}
			for _, into := range []int{0, e.Kind.Size() - 1} {
				if n, whole := m.Type.Elements(offset + into); n != i || whole != (into == 0) {
					return "element count"
				}
			}
			offset += e.Kind.Size()
		}
		return ""
	})
}

func TestExternal32IsEachElementReversed(t *testing.T) {
	forRandomTypes(t, 500, func(g *typetest.Generator, m typetest.Model) string {
		src, dst := m.Memory(2, 1), m.Memory(2, 2)
		want, at := src.Packed(), 0
		for _, e := range slices.Concat(m.Elements, m.Elements) {
			slices.Reverse(want[at : at+e.Kind.Size()])
			at += e.Kind.Size()
		}
		expected := dst.Unpacked(src.Packed())
		var got []byte
		for from := 0; from < len(want); {
			piece := make([]byte, 8+g.Rand.IntN(99))
			n, next, err := datatype.PackExternal(piece, src.Buffer, from)
			if read, reached := datatype.UnpackExternal(dst.Buffer, from, piece); err != nil || n == 0 || read != n || reached != next {
				return "progress"
			}
			got, from = append(got, piece[:n]...), next
		}
		if !bytes.Equal(got, want) || src.Buffer.ExternalSize() != len(want) || !bytes.Equal(dst.Bytes, expected) {
			return "bytes"
		}
		return ""
	})
}

func TestViewAcceptsExactlyTheTypesThatFallOnFields(t *testing.T) {
	type record struct {
		A [3]int32
		B float32
		C [2]int32
	}
	const recordSize = int(unsafe.Sizeof(record{}))
	records, accepted := make([]record, 1<<16), 0
	for seed := range uint64(3000) {
		g := typetest.New(seed)
		g.Basics = []*datatype.Type{int32Type, int32Type, int32Type, datatype.Of[float32]()}
		m := g.Any(g.Rand.IntN(3))
		for _, count := range []int{1, 2, 5, 1} {
			want := true
			for i := range count {
				for _, e := range m.Elements {
					at := ((i*m.Extent()+e.Disp)%recordSize + recordSize) % recordSize
					want = want && at%4 == 0 && (at == 12) == (e.Kind == datatype.Float32)
				}
			}
			if _, err := datatype.View(records, len(records)/2, m.Type, count); (err == nil) != want {
				t.Fatalf("seed %d: %d of %v: error %v, want fit %v", seed, count, m, err, want)
			}
			if want && len(m.Elements)*count > 1 {
				accepted++
			}
		}
	}
	if accepted < 100 {
		t.Errorf("only %d types fitted, too few to mean much", accepted)
	}
}
