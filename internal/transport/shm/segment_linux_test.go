package shm

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/testenv/must"
)

// A page lies on the NUMA node of whoever first gives it memory, so Create must give none.
func TestSegmentGetsItsPagesOnlyWhereItIsCommitted(t *testing.T) {
	const part = 8 << 20 // The middle of one is in no huge page of the other.
	memory, _, unpublish, err := Segments().Create(2*part, 1)
	must.Do(t, err)
	defer Segments().Release(memory)
	unpublish()
	must.Do(t, Segments().Commit(memory[part+1:]))
	for at, want := range map[int]byte{part / 2: 0, part + part/2: 1} {
		var resident byte
		_, _, errno := unix.Syscall(unix.SYS_MINCORE,
			uintptr(unsafe.Pointer(&memory[at])), uintptr(os.Getpagesize()), uintptr(unsafe.Pointer(&resident)))
		if errno != 0 || resident&1 != want {
			t.Errorf("the page at %d: resident is %d, want %d (%v)", at, resident&1, want, errno)
		}
	}
}
