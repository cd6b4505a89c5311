//go:build !linux

package launch

import (
	"strconv"
	"syscall"
)

func rankAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// killOnClose has a process group killed when kill is called or this process dies.
func killOnClose(group int) (kill func()) {
	killer := newExitHook("kill", "-KILL", "--", strconv.Itoa(-group))
	return func() {
		_ = syscall.Kill(-group, syscall.SIGKILL)
		killer.cancel()
	}
}

// processesOutside finds nothing without /proc, which leaves clean-up to process groups.
func (mark) processesOutside(map[int]bool) []int { return nil }
