package launch

import (
	"os"
	"os/exec"
	"syscall"
)

// A standby is a shell that waits to run a command when this process dies, however it dies.
type standby struct{ shell *exec.Cmd }

// onDeath starts a standby. On a system without a shell it returns nil, which may still be dismissed: the job
// runs, with less cleaned up after a SIGKILL.
func onDeath(argv ...string) *standby {
	shell := exec.Command("/bin/sh", append([]string{"-c", `read -r _; exec "$@"`, "standby"}, argv...)...)
	shell.Env = []string{"PATH=" + os.Getenv("PATH") + ":/usr/bin:/bin"}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// Nothing is written: the kernel closes the pipe at our death.
	if _, err := shell.StdinPipe(); err != nil || shell.Start() != nil {
		return nil
	}
	return &standby{shell}
}

func (s *standby) dismiss() {
	if s != nil {
		_ = s.shell.Process.Kill()
		_ = s.shell.Wait()
	}
}
