package reduce

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/datatype/softfloat"
)

// An order compares the elements at the start of a and b. A NaN compares as nan says, -1 or 1,
// with any number, and equal with another NaN.
type order func(a, b []byte, nan int) int

var orders = [datatype.NumKinds]order{
	datatype.Int8: compare[int8], datatype.Uint8: compare[uint8],
	datatype.Int16: compare[int16], datatype.Uint16: compare[uint16],
	datatype.Int32: compare[int32], datatype.Uint32: compare[uint32],
	datatype.Int64: compare[int64], datatype.Uint64: compare[uint64],
	datatype.Long: compare[int64], datatype.UnsignedLong: compare[uint64],
	datatype.Address:  compare[int64],
	datatype.Int128:   func(a, b []byte, _ int) int { return load[int128](a).compare(load[int128](b)) },
	datatype.Float16:  compareSoft(softfloat.Half),
	datatype.Float32:  compare[float32],
	datatype.Float64:  compare[float64],
	datatype.Float80:  compareSoft(softfloat.Extended),
	datatype.Float128: compareSoft(softfloat.Quad),
}

func load[T any](p []byte) T { return *(*T)(address(p)) }

func compare[T integer | float](a, b []byte, nan int) int {
	x, y := load[T](a), load[T](b)
	if isNaN(x) || isNaN(y) {
		return compareNaNs(isNaN(x), isNaN(y), nan)
	}
	return cmp.Compare(x, y)
}

func compareSoft(f *softfloat.Format) order {
	return func(a, b []byte, nan int) int {
		x, y := f.Load(a), f.Load(b)
		if x.IsNaN() || y.IsNaN() {
			return compareNaNs(x.IsNaN(), y.IsNaN(), nan)
		}
		return softfloat.Compare(x, y)
	}
}

func compareNaNs(aIsNaN, bIsNaN bool, nan int) int {
	return nan * (truth[int](aIsNaN) - truth[int](bIsNaN))
}

func (k *Kernel) combineLoc(dst, a, b []byte) {
	better := 1
	if k.op.code == opMinLoc {
		better = -1
	}
	compareValues, compareIndices, index := orders[k.value], orders[k.index], k.value.Size()
	for at := 0; at < len(dst); at += k.unit {
		winner, other := a[at:at+k.unit], b[at:at+k.unit]
		byValue := compareValues(other, winner, better)
		if byValue == better || byValue == 0 && compareIndices(other[index:], winner[index:], 1) < 0 {
			winner = other
		}
		copy(dst[at:], winner)
	}
}
