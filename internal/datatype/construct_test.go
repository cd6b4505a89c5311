package datatype

import (
	"reflect"
	"testing"
)

func TestVectorOfElementsIsWhatTheBuilderMakes(t *testing.T) {
	type padded struct {
		A int8
		B int64
	}
	direct := 0
	for _, part := range []*Type{Byte, Of[float64](), Of[complex64](), Of[[3]int16](), Of[struct{ X, Y float32 }](), Of[padded]()} {
		for _, count := range []int{0, 1, 2, 17, 1<<20 - 1} {
			for _, blockLen := range []int{0, 1, 2, 6} {
				for _, stride := range []int{-3, 0, 1, 2, 6, 9, 1<<20 - 1} {
					if got, want := part.Vector(count, blockLen, stride), part.anyVector(count, blockLen, stride); !reflect.DeepEqual(got, want) {
						t.Fatalf("Vector(%d, %d, %d) of %v is %#v, not %#v", count, blockLen, stride, part, got, want)
					}
				}
			}
		}
		if part.isElement() {
			direct++
		}
	}
	if direct < 3 {
		t.Errorf("only %d of the types are elements", direct)
	}
}
