package tools

import (
	"time"

	"golang.org/x/sys/unix"
)

// awaitReader returns once all that was written to a pipe has been read, or after a while.
func awaitReader(fd int, patience time.Duration) {
	var info unix.Stat_t
	if unix.Fstat(fd, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFIFO {
		return
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if unread, err := unix.IoctlGetInt(fd, unix.TIOCINQ); err != nil || unread == 0 {
			return
		}
	}
}
