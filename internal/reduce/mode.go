package reduce

import (
	"runtime"

	"github.com/muster-mpi/muster/internal/datatype/softfloat"
)

// A Mode is a thread's floating-point control state: how results are rounded, and whether subnormal numbers count as
// zero. It leaves out which exceptions trap. It means the same on every processor, so it can be sent to another rank.
// The zero Mode is IEEE 754's default, and the only one that a pure Go program has.
type Mode uint8

const (
	roundingMask  Mode = 3      // a softfloat.Rounding
	x87Shift           = 2      // to another, for x87's long double, which has a control word of its own
	flushResults  Mode = 1 << 4 // flush to zero (FTZ)
	flushOperands Mode = 1 << 5 // denormals are zero (DAZ)
)

// inThreadMode returns a format that rounds as C's arithmetic in it would on this thread. None of these formats flushes.
func inThreadMode(f *softfloat.Format) softfloat.Format {
	mode := threadMode()
	if f == softfloat.Extended {
		mode >>= x87Shift
	}
	rounded := *f
	rounded.Rounding = softfloat.Rounding(mode & roundingMask)
	return rounded
}

// ThreadMode returns the mode of the calling thread, or the zero Mode if the kernel's results do not depend on it.
func (k *Kernel) ThreadMode() Mode {
	if !k.floating {
		return 0
	}
	return threadMode()
}

// CombineIn is Combine in the mode that ThreadMode returned, perhaps on another thread.
func (k *Kernel) CombineIn(mode Mode, dst, a, b []byte) {
	if !k.floating || mode == threadMode() {
		k.Combine(dst, a, b)
		return
	}
	// The scheduler does not save the mode, so the thread must run nothing else until it has its own again.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own := control()
	defer setControl(own)
	setControl(withMode(own, mode))
	k.Combine(dst, a, b)
}

func threadMode() Mode { return modeOf(control()) }
