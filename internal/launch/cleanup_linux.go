package launch

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func rankAttributes() *syscall.SysProcAttr {
	// Pdeathsig covers the moment between the fork and exitHook.guard.
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// killOnClose makes the kernel kill a process group when kill is called or this process dies.
//
// When one end of a pipe closes, the kernel signals the owner of the other. This process holds both ends, each
// owned by the group and with SIGKILL as its signal, so it does not matter which closes first. The kernel
// remembers the group and not its number, so a reused number is safe.
func killOnClose(group int) (kill func()) {
	var ends [2]int
	if unix.Pipe2(ends[:], unix.O_CLOEXEC) != nil {
		return func() {} // Out of descriptors; the next rank will say so.
	}
	for _, end := range ends {
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETOWN, -group)
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETSIG, int(unix.SIGKILL))
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETFL, unix.O_ASYNC)
	}
	return func() {
		unix.Close(ends[0])
		unix.Close(ends[1])
	}
}

// processesOutside returns the live processes that have the mark, and are in none of some process groups. It does not
// read the environments of those that are: each read may wait for its process to get a turn on a crowded host.
func (m mark) processesOutside(groups map[int]bool) []int {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0)
	lowest, wanted := m.lowestPID(), []byte(m.variable()+"\x00")
	var pids []int
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil || pid < lowest {
			continue
		}
		if group, _ := syscall.Getpgid(pid); groups[group] {
			continue
		}
		if environ, _ := os.ReadFile("/proc/" + name + "/environ"); bytes.Contains(environ, wanted) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// lowestPID spares a short job from reading about every process of the machine. Ids only grow until they wrap
// round, and the one that the kernel gave last tells whether they have.
func (m mark) lowestPID() int {
	const tooShortForAFullRound = 250 * time.Millisecond
	if time.Since(m.made) > tooShortForAFullRound {
		return 0
	}
	text, _ := os.ReadFile("/proc/sys/kernel/ns_last_pid")
	if last, _ := strconv.Atoi(string(bytes.TrimSpace(text))); last < m.firstPID {
		return 0
	}
	return m.firstPID
}
