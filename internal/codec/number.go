package codec

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
)

// convertNumber stores a number that was sent with another width, if v can hold it exactly.
func convertNumber(v reflect.Value, w *wireType, data []byte) error {
	if len(data) != w.count {
		return errDamaged
	}
	var sent any
	var exact bool
	switch w.kind {
	case kindInt:
		unused := 64 - 8*len(data)
		n := int64(readUint(data)) << unused >> unused
		v.SetInt(n)
		sent, exact = n, v.Int() == n
	case kindUint:
		n := readUint(data)
		v.SetUint(n)
		sent, exact = n, v.Uint() == n
	case kindFloat:
		x := readFloat(data)
		v.SetFloat(x)
		sent, exact = x, sameFloat(v.Float(), x)
	default:
		z := complex(readFloat(data[:len(data)/2]), readFloat(data[len(data)/2:]))
		v.SetComplex(z)
		sent, exact = z, sameFloat(real(v.Complex()), real(z)) && sameFloat(imag(v.Complex()), imag(z))
	}
	if !exact {
		return fmt.Errorf("a %v cannot hold the %v that was sent", v.Type(), sent)
	}
	return nil
}

func readUint(data []byte) uint64 {
	var word [8]byte
	copy(word[:], data)
	return binary.LittleEndian.Uint64(word[:])
}

func readFloat(data []byte) float64 {
	if len(data) == 4 {
		return float64(math.Float32frombits(uint32(readUint(data))))
	}
	return math.Float64frombits(readUint(data))
}

func sameFloat(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }
