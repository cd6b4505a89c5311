package pmi

import (
	"encoding/binary"
	"io"
	"os"
	"syscall"
)

// A frameHeader starts each message on the control socket, in little-endian order. Its 16-bit length is the size
// limit. A reader skips the kinds that it does not know, so mpirun and a rank need not be of one version.
type frameHeader struct{ Kind, Length uint16 }

// WatchLauncher makes this process exit when the launcher at the other end of the control socket fd is gone. It
// returns at once, and reports false if fd is not a socket, as under other launchers. Call it once in a process.
func WatchLauncher(fd int) bool {
	if fd < 0 || !isSocket(fd) {
		return false
	}
	syscall.CloseOnExec(fd)
	_ = syscall.SetNonblock(fd, true) // It only saves a thread.
	control := os.NewFile(uintptr(fd), "control socket")
	go func() {
		for skipFrame(control) == nil {
		}
		os.Exit(1) // Without a word: standard error led to the launcher.
	}()
	return true
}

func skipFrame(r io.Reader) error {
	var header frameHeader
	if err := binary.Read(r, binary.LittleEndian, &header); err != nil {
		return err
	}
	_, err := io.CopyN(io.Discard, r, int64(header.Length))
	return err
}
