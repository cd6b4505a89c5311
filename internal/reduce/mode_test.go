//go:build amd64 || arm64

package reduce

import (
	"math"
	"testing"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/datatype/softfloat"
)

func TestKernelWorksInTheGivenModeAndRestoresTheThreads(t *testing.T) {
	const count = 9 // for both the vector loop and the portable one
	kernel, err := Lookup(Sum, datatype.Named("double", datatype.Float64))
	if err != nil {
		t.Fatal(err)
	}
	view := func(p *[count]float64) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(p)), 8*count) }
	for _, c := range []struct {
		mode       Mode
		a, b, want float64
	}{
		{Mode(softfloat.Upward), 1, 1e-30, math.Nextafter(1, 2)},
		{Mode(softfloat.Downward), -1, -1e-30, math.Nextafter(-1, -2)},
		{Mode(softfloat.TowardZero), -1, 1e-30, math.Nextafter(-1, 0)},
		{flushResults | flushOperands, 1e-310, 0, 0},
		{0, 1e-310, 0, 1e-310},
	} {
		var a, b, sum [count]float64
		for i := range a {
			a[i], b[i] = c.a, c.b
		}
		kernel.CombineIn(c.mode, view(&sum), view(&a), view(&b))
		if sum[0] != c.want || sum[count-1] != c.want {
			t.Errorf("in mode %#x, %v + %v gave %v, want %v", c.mode, c.a, c.b, sum, c.want)
		}
		if left := threadMode(); left != 0 {
			t.Fatalf("the thread is left in mode %#x", left)
		}
	}
}
