package launch

import (
	"os"
	"os/exec"
	"syscall"
)

// An exitHook is a shell that waits to run a command when this process dies, however it dies.
type exitHook struct{ shell *exec.Cmd }

// newExitHook starts an exitHook. On a system without a shell it returns nil, which may still be cancelled: the job
// runs, with less cleaned up after a SIGKILL.
func newExitHook(argv ...string) *exitHook {
	shell := exec.Command("/bin/sh", append([]string{"-c", `read -r _; exec "$@"`, "exitHook"}, argv...)...)
	shell.Env = []string{shellPath()}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// Nothing is written: the kernel closes the pipe at our death.
	if _, err := shell.StdinPipe(); err != nil || shell.Start() != nil {
		return nil
	}
	return &exitHook{shell}
}

func (s *exitHook) cancel() {
	if s != nil {
		_ = s.shell.Process.Kill()
		_ = s.shell.Wait()
	}
}

// shellPath lets the launcher's own scripts find the basic utilities, whatever the user's PATH is.
func shellPath() string { return "PATH=" + os.Getenv("PATH") + ":/usr/bin:/bin" }
