package progress

import "golang.org/x/sys/unix"

// yieldCore is a raw call because it never blocks, and the runtime would otherwise hand our P to another thread.
func yieldCore() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
