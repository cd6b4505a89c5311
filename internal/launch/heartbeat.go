package launch

import (
	"bytes"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"
)

// A stopped process is as silent as a dead host. So each end of a link has a second process, which only writes
// heartbeats. A heartbeat is one byte, and may land in the middle of a message: messages carry that byte escaped.
const (
	heartbeatByte = 0xfe
	escapeByte    = 0xfd // stands before a byte whose top bit has been cleared
	topBit        = 0x80
)

// heartbeatScript takes the seconds between beats, and optionally a process to continue when the link has closed.
const heartbeatScript = `trap '' PIPE; while sleep "$1" >/dev/null; do printf '\376' || [ -z "$2" ] || kill -CONT "$2"; done`

// startHeartbeat writes to a link until stop is called or this process dies. With resume, this process is continued
// when the link has closed, so that it cleans up even if it was stopped. If no shell can be started, only the link's
// own pings are left.
func startHeartbeat(link *os.File, timeout time.Duration, resume bool) (stop func()) {
	argv := []string{"sh", "-c", heartbeatScript, "heartbeat", strconv.FormatFloat((timeout / beatsPerTimeout).Seconds(), 'f', 3, 64)}
	if resume {
		argv = append(argv, strconv.Itoa(os.Getpid()))
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return func() {}
	}
	defer null.Close()
	pid := 0
	if raw, err := link.SyscallConn(); err == nil { // Fd would make the link blocking.
		_ = raw.Control(func(fd uintptr) {
			pid, _ = syscall.ForkExec("/bin/sh", argv, &syscall.ProcAttr{
				Env: []string{shellPath()}, Files: []uintptr{null.Fd(), fd, null.Fd()}, Sys: &syscall.SysProcAttr{Setpgid: true},
			})
		})
	}
	if pid <= 0 {
		return func() {}
	}
	release := killOnClose(pid)
	return func() {
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		release()
		awaitExit(pid)
	}
}

// An escaper keeps heartbeatByte out of what it writes.
type escaper struct{ io.Writer }

func (e escaper) Write(p []byte) (int, error) {
	escaped := p
	for _, special := range []byte{escapeByte, heartbeatByte} {
		escaped = bytes.ReplaceAll(escaped, []byte{special}, []byte{escapeByte, special &^ topBit})
	}
	if _, err := e.Writer.Write(escaped); err != nil {
		return 0, err
	}
	return len(p), nil
}

// An unescaper undoes an escaper and drops heartbeats. It reports each read, since on a slow network a whole message
// may take long.
type unescaper struct {
	io.Reader
	onRead  func(onlyHeartbeats bool)
	escaped bool // the last byte was escapeByte
}

func (u *unescaper) Read(p []byte) (kept int, err error) {
	for kept == 0 && err == nil && len(p) > 0 {
		var n int
		n, err = u.Reader.Read(p)
		for _, b := range p[:n] {
			switch {
			case b == heartbeatByte:
			case b == escapeByte:
				u.escaped = true
			case u.escaped:
				p[kept], kept, u.escaped = b|topBit, kept+1, false
			default:
				p[kept], kept = b, kept+1
			}
		}
		u.onRead(kept == 0)
	}
	return kept, err
}
