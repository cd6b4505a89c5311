package reduce

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/muster-mpi/muster/internal/datatype"
)

// awkward returns elements of which half are NaNs, zeros, infinities and limits, at an offset from
// aligned memory.
func awkward(random *rand.Rand, size, count, offset int) []byte {
	special := []uint64{0, 1, 1 << 63, 1<<63 - 1, math.MaxUint64, 1 << 56}
	if size == 4 {
		special = append(special, 0x7f8<<52, 0xff8<<52, 0x7fc00001<<32, 0x7f800002<<32, 0xffc00003<<32, 1<<32)
	} else {
		special = append(special, 0x7ff<<52, 0xfff<<52, 0x7ff8<<48|1, 0x7ff<<52|2, 0xfff8<<48|3)
	}
	p := make([]byte, offset, offset+size*count+8)
	for len(p) < offset+size*count {
		word := random.Uint64()
		if random.IntN(2) == 0 {
			word = special[random.IntN(len(special))]
		}
		width := min(size, 8)
		p = append(p, binary.LittleEndian.AppendUint64(nil, word)[8-width:]...)
	}
	return p[offset:]
}

func TestVectorAndPortableLoopsGiveIdenticalBits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	compared := 0
	for kind := range datatype.NumKinds {
		for op := range numCodes {
			if both := &table[kind][op]; both.vector != nil {
				compared++
				for _, count := range []int{1, 3, 4, 7, 16, 17, 33, 127, 128, 161, 272, 1001, 2300} {
					compareLoops(t, random, kind, op, count)
				}
			}
		}
	}
	if compared == 0 {
		t.Skip("this processor has no vector loops")
	}
}

func compareLoops(t *testing.T, random *rand.Rand, kind datatype.Kind, op code, count int) {
	both := &table[kind][op]
	fast, slow := Kernel{loops: both}, Kernel{loops: &loops{portable: both.portable}}
	operand := func() []byte { return awkward(random, kind.Size(), count, random.IntN(32)) }
	a, b, fresh := operand(), operand(), operand()
	want := make([]byte, len(a))
	slow.Combine(want, a, b)

	guarded := append(fresh, 0xee)
	fast.Combine(guarded[:len(a)], a, b)
	overLeft, overRight := bytes.Clone(a), bytes.Clone(b)
	fast.Combine(overLeft, overLeft, b)
	fast.Reduce(a, overRight)
	if !bytes.Equal(guarded, append(want, 0xee)) || !bytes.Equal(overLeft, want) || !bytes.Equal(overRight, want) {
		t.Errorf("%s of %d %v differs between the loops", names[op], count, kind)
	}
}
