package launch

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// An exitHook is a shell that waits for this process to die, however it dies. Then it kills process groups and runs a
// command.
type exitHook struct {
	shell  *exec.Cmd
	groups io.Writer
}

// exitHookScript reads lines of a group and whether to kill it, until the kernel closes the pipe at our death.
const exitHookScript = `
while read -r group live; do eval "live$group=$live"; [ "$live" ] && groups="$groups $group"; done
for group in $groups; do eval "[ \"\$live$group\" ]" && kill -KILL "-$group"; done
exec "$@"`

// newExitHook starts an exitHook. On a system without a shell it returns nil, which may still be used: the job runs,
// with less cleaned up after a SIGKILL.
func newExitHook(argv ...string) *exitHook {
	shell := exec.Command("/bin/sh", append([]string{"-c", exitHookScript, "exitHook"}, argv...)...)
	shell.Env = []string{shellPath()}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	groups, err := shell.StdinPipe()
	if err != nil || shell.Start() != nil {
		return nil
	}
	return &exitHook{shell, groups}
}

// guard has a process group killed if this process dies before release is called. Unlike killOnClose it holds no
// descriptors, but it knows the group only by its number, which is safe while the leader lives.
func (s *exitHook) guard(group int) (release func()) {
	if s == nil {
		return func() {}
	}
	_, _ = fmt.Fprintln(s.groups, group, "live")
	return func() { _, _ = fmt.Fprintln(s.groups, group) }
}

func (s *exitHook) cancel() {
	if s != nil {
		_ = s.shell.Process.Kill()
		_ = s.shell.Wait()
	}
}

// shellPath lets the launcher's own scripts find the basic utilities, whatever the user's PATH is.
func shellPath() string { return "PATH=" + os.Getenv("PATH") + ":/usr/bin:/bin" }
