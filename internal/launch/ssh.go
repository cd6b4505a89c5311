package launch

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/launch/hostlist"
)

// Access says how to reach other hosts.
type Access struct {
	// Helper is the executable that calls RunHelper when its first argument is HelperFlag. A host runs the one in
	// Prefix/bin, at the same path or in its PATH, and otherwise gets a copy for the length of the job.
	Helper, Prefix string
	// Shell is ssh and its options, or any command that takes a host and a program to run there. Without it, every
	// host is played by this machine.
	Shell []string
	// PlatformOf, if set, returns GOOS/GOARCH for a Go executable. It is left to mpirun because every rank links this
	// package, and the readers of executables would slow its start.
	PlatformOf func(path string) string
	// LocalOnly keeps Helper for ranks that are too many for one process, and refuses to spawn on other hosts.
	LocalOnly bool
	// Preload copies every program to the hosts, and not only the Go programs that they lack.
	Preload bool
	// Retry is for how long a host that ssh cannot reach is tried again.
	Retry time.Duration
}

// command returns what starts a shell on a host. Nothing of the job is in it: that travels on standard input, out
// of sight of ps and out of reach of the login shell's quoting.
func (a Access) command(h hostlist.Host) []string {
	argv := slices.Clone(a.Shell)
	if argv == nil {
		return []string{"/bin/sh"}
	}
	if h.User != "" {
		argv = append(argv, "-l", h.User)
	}
	if h.Port != 0 {
		argv = append(argv, "-p", strconv.Itoa(h.Port))
	}
	if path.Base(argv[0]) == "ssh" { // The user's options come first, and so win.
		argv = append(argv, "-T", "-x", "-o", "BatchMode=yes", "-o", "ClearAllForwardings=yes")
	}
	return append(argv, h.Name, "/bin/sh")
}

// lacksHelper starts the line in which a host asks for a copy, and names its system.
const lacksHelper = "muster-lacks-helper "

// bootScript is one command, so the shell reads all of it, and no more, before it answers.
const bootScript = `{
speaks() { [ "$("$1" %[1]s 2>&3 </dev/null)" = '%[2]s' ]; }
for m in %[3]s mpirun; do
	speaks "$m" 3>/dev/null && exec "$m" %[1]s %[4]s
done
d=$(mktemp -d "${TMPDIR:-/tmp}/mpirun-XXXXXXXXXX") || exit
trap 'rm -rf "$d"' EXIT
trap 'exit 1' HUP INT PIPE TERM
printf '\n%[5]s%%s\n' "$(uname -sm)"
bounded=; timeout 9 true 2>/dev/null && bounded='timeout 600'
$bounded head -c %[6]d >"$d/mpirun" && chmod +x "$d/mpirun" || exit
speaks "$d/mpirun" 3>&2 && exec "$d/mpirun" %[1]s %[4]s "$d"
echo "cannot run a copy of mpirun in ${d%%/*}: install Muster on the host, or set another TMPDIR there" >&2
exit 1
}
`

func (a Access) script(helperSize int64, timeout time.Duration) string {
	quote := func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
	candidates := quote(a.Helper)
	if a.Prefix != "" {
		candidates = quote(path.Join(a.Prefix, "bin", "mpirun")) + " " + candidates
	}
	return fmt.Sprintf(bootScript, HelperFlag, helperGreeting, candidates, timeout, lacksHelper, helperSize)
}

// A login is a running ssh.
type login struct {
	input, output *os.File
	replies       *bufio.Reader
	kill          func()
	ended         chan struct{}
	// These may be read once it has ended.
	state  *os.ProcessState
	stderr tail
}

func startLogin(argv []string) (*login, error) {
	farInput, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer farInput.Close()
	output, farOutput, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	defer farOutput.Close()
	l := &login{input: input, output: output, replies: bufio.NewReader(output), ended: make(chan struct{})}
	ssh := exec.Command(argv[0], argv[1:]...)
	ssh.Stdin, ssh.Stdout, ssh.Stderr = farInput, farOutput, &l.stderr
	ssh.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C is for mpirun, which still needs ssh to end the job.
	ssh.WaitDelay = 100 * time.Millisecond               // A ControlPersist master may keep standard error open.
	if err := ssh.Start(); err != nil {
		return nil, errors.Join(err, input.Close(), output.Close())
	}
	l.kill = sync.OnceFunc(killOnClose(ssh.Process.Pid))
	go func() {
		_ = ssh.Wait()
		l.state = ssh.ProcessState
		close(l.ended)
	}()
	return l, nil
}

// boot has the host's shell start a helper. It calls progress whenever the host shows life.
func (l *login) boot(access Access, timeout time.Duration, progress func()) error {
	helper, err := os.Open(access.Helper)
	if err != nil {
		return err
	}
	defer helper.Close()
	info, err := helper.Stat()
	if err != nil {
		return err
	}
	_, _ = io.WriteString(l.input, access.script(info.Size(), timeout)) // If ssh has ended, the read says so.
	const maxLoginOutput = 1 << 20                                      // from the login scripts
	for printed := 0; printed < maxLoginOutput; {
		line, err := l.replies.ReadSlice('\n')
		printed += len(line)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return errClosed
		}
		if bytes.HasSuffix(line, []byte(helperGreeting+"\n")) {
			return nil
		}
		if system, ok := strings.CutPrefix(string(line), lacksHelper); ok {
			if platform := platformOf(system); platform != ownPlatform {
				return fmt.Errorf("it is %s and has no mpirun of this version, and this one is for %s: install Muster "+
					"there, in PATH or under --prefix", platform, ownPlatform)
			}
			for err := error(nil); err == nil; _, err = io.CopyN(l.input, helper, chunkSize) {
				progress()
			}
		}
	}
	return errors.New("its login scripts print without end")
}

// platformOf turns the output of uname -sm into GOOS/GOARCH.
func platformOf(uname string) string {
	return strings.NewReplacer(" ", "/", "x86_64", "amd64", "aarch64", "arm64", "i686", "386", "loongarch64", "loong64").
		Replace(strings.ToLower(strings.TrimSpace(uname)))
}

// end hangs up, and gives the other side a while to clean up and exit.
func (l *login) end(timeout time.Duration) {
	l.input.Close()
	select {
	case <-l.ended:
	case <-time.After(timeout):
	}
	l.kill()
	<-l.ended
	l.output.Close()
}

// explain returns what an ended ssh said, if that is the better account of a failure.
func (l *login) explain(cause error) error {
	said := strings.Join(strings.FieldsFunc(string(l.stderr), func(r rune) bool { return r == '\r' || r == '\n' }), "; ")
	switch {
	case !errors.Is(cause, errClosed):
		return cause
	case said == "":
		return fmt.Errorf("%w (%v)", cause, l.state)
	}
	return errors.New(said)
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const kept = 1024
	*t = append(*t, p...)
	*t = (*t)[max(len(*t)-kept, 0):]
	return len(p), nil
}

// bootWithin ends the login if it fails.
func (l *login) bootWithin(ctx context.Context, access Access, limit, timeout time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// Ticks are counted, and not seconds, so that time in which this process was stopped does not count.
	const ticks = 10
	var idle atomic.Int32
	go func() {
		for idle.Add(1) <= ticks {
			select {
			case <-time.After(limit / ticks):
			case <-ctx.Done():
				return
			}
		}
		cancel(fmt.Errorf("no answer within %v (MUSTER_SSH_TIMEOUT)", limit))
	}()
	stop := context.AfterFunc(ctx, func() {
		_ = l.input.SetDeadline(time.Now())
		_ = l.output.SetDeadline(time.Now())
	})
	err := l.boot(access, timeout, func() { idle.Store(0) })
	if !stop() {
		err = context.Cause(ctx)
	}
	if err == nil {
		return nil
	}
	l.end(hangUpTime)
	return l.explain(err)
}
