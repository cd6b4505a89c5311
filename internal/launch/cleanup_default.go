//go:build !linux

package launch

import (
	"strconv"
	"syscall"
)

func rankAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// tether has a process group killed when cut is called or this process dies.
func tether(group int) (cut func()) {
	killer := onDeath("kill", "-KILL", "--", strconv.Itoa(-group))
	return func() {
		_ = syscall.Kill(-group, syscall.SIGKILL)
		killer.dismiss()
	}
}

// bearers finds nothing without /proc, which leaves clean-up to process groups.
func (mark) bearers() []int { return nil }
