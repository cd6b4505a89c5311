package progress

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// yieldCore is a raw call because it never blocks, and the runtime would otherwise hand our P to another thread.
func yieldCore() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }

func currentCPU() int {
	var cpu uint32
	unix.RawSyscallNoError(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0)
	return int(cpu)
}

// moveToCPU moves this thread and leaves it free to go again. It does nothing unless the thread may run there.
func moveToCPU(cpu int) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed, only unix.CPUSet
	only.Set(cpu)
	if unix.SchedGetaffinity(0, &allowed) == nil && allowed.IsSet(cpu) && unix.SchedSetaffinity(0, &only) == nil {
		_ = unix.SchedSetaffinity(0, &allowed)
	}
}
