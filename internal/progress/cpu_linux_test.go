package progress

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestMovingLeavesTheAffinityMaskAsItWas(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.CPUSet
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		t.Skip(err)
	}
	for _, cpu := range []int{currentCPU(), 0, 1, 1023, 1 << 20} {
		moveToCPU(cpu)
		if err := unix.SchedGetaffinity(0, &after); err != nil || after != before {
			t.Fatalf("the move to CPU %d changed the mask (error %v)", cpu, err)
		}
	}
}
