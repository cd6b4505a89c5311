package launch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/param"
)

// A rankSpec is all that a processSet needs to start one rank.
type rankSpec struct {
	rank      int
	path, dir string
	argv, env []string
	stdin     io.Reader // nil for none
	cpus      []int     // nil for no binding
	mustBind  bool
	memory    host.MemoryPolicy
}

// A process is a started rank, and the leader of its own process group.
type process struct {
	stdout, stderr, pmi, control pipeEnd
	cpus                         []int // what it was really bound to

	pid       int
	exited    atomic.Bool
	stdin     *os.File   // nil unless the input is copied
	held      []*os.File // the launcher's ends
	hook      *exitHook
	killGroup atomic.Pointer[func()] // set if the group has outlived the rank
}

// startProcess starts a rank, and calls onExit from another goroutine when it has ended.
func startProcess(spec rankSpec, hook *exitHook, onExit func(syscall.WaitStatus)) (*process, error) {
	p := &process{hook: hook}
	inherited, err := p.connect(spec.stdin)
	if err == nil {
		started := make(chan error)
		go p.run(spec, inherited, started, onExit)
		err = <-started
	}
	for _, file := range inherited {
		if file != spec.stdin {
			file.Close()
		}
	}
	if err != nil {
		p.release()
		return nil, err
	}
	if p.stdin != nil { // No input is taken before, since a failed start may be repeated.
		go func() {
			_, _ = io.Copy(p.stdin, spec.stdin) // A rank need not read all its input.
			p.stdin.Close()
		}()
	}
	return p, nil
}

// The rank's PMI and control sockets. Shell scripts use 3 to 9 as they please, and shells take what is free from 10 up.
const pmiFD, controlFD = 40, 41

var descriptorVariables = []string{"PMI_FD=" + strconv.Itoa(pmiFD), param.ControlFD.Name + "=" + strconv.Itoa(controlFD)}

// descriptorTable lays out what connect returns. In between, the rank gets what this process itself has inherited.
func descriptorTable(files []*os.File) []uintptr {
	const closed = ^uintptr(0)
	table := []uintptr{files[0].Fd(), files[1].Fd(), files[2].Fd()}
	syscall.ForkLock.Lock() // Otherwise a new descriptor might not be close-on-exec yet.
	defer syscall.ForkLock.Unlock()
	for fd := uintptr(len(table)); fd < pmiFD; fd++ {
		if flags, err := unix.FcntlInt(fd, unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			table = append(table, fd)
		} else {
			table = append(table, closed)
		}
	}
	return append(table, files[3].Fd(), files[4].Fd())
}

// connect returns the rank's three standard streams and two sockets, or as many as it opened before an error.
func (p *process) connect(stdin io.Reader) ([]*os.File, error) {
	input, err := p.openInput(stdin)
	if err != nil {
		return nil, err
	}
	inherited := []*os.File{input}
	for _, open := range []func() (near, far *os.File, err error){os.Pipe, os.Pipe, socketPair, socketPair} {
		near, far, err := open()
		if err != nil {
			return inherited, err
		}
		p.held, inherited = append(p.held, near), append(inherited, far)
	}
	ends := p.held[len(p.held)-4:]
	p.stdout.file, p.stderr.file, p.pmi.file, p.control.file = ends[0], ends[1], ends[2], ends[3]
	return inherited, nil
}

func (p *process) openInput(stdin io.Reader) (*os.File, error) {
	switch stdin := stdin.(type) {
	case nil:
		return os.Open(os.DevNull)
	case *os.File:
		return stdin, nil
	}
	far, near, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.held, p.stdin = append(p.held, near), near
	return far, nil
}

// run keeps one thread for the life of the rank, since both the CPU mask that the rank inherits and its
// parent-death signal belong to the thread that forks.
func (p *process) run(spec rankSpec, inherited []*os.File, started chan<- error, onExit func(syscall.WaitStatus)) {
	runtime.LockOSThread()
	if spec.memory.Mode == "" { // Otherwise the thread, whose policy has changed, ends with the goroutine.
		defer runtime.UnlockOSThread()
	}
	if err := p.fork(spec, inherited); err != nil {
		started <- err
		return
	}
	release := p.hook.guard(p.pid)
	started <- nil
	status := awaitExit(p.pid)
	p.exited.Store(true)
	if !errors.Is(syscall.Kill(-p.pid, 0), syscall.ESRCH) { // Its number may now become free at any time.
		p.killGroup.Store(new(killOnClose(p.pid)))
	}
	release()
	onExit(status)
}

func awaitExit(pid int) (status syscall.WaitStatus) {
	for {
		if _, err := syscall.Wait4(pid, &status, 0, nil); !errors.Is(err, syscall.EINTR) {
			return status
		}
	}
}

func (p *process) fork(spec rankSpec, inherited []*os.File) (err error) {
	if spec.cpus != nil {
		before := host.AllowedCPUs()
		if err := host.BindThread(spec.cpus); err == nil {
			p.cpus = spec.cpus
			defer func() { _ = host.BindThread(before) }()
		} else if spec.mustBind {
			return fmt.Errorf("binding to CPUs %s: %w", host.FormatCPUs(spec.cpus), err)
		}
	}
	if spec.memory.Mode != "" {
		if err := spec.memory.ApplyToThread(); err != nil {
			return fmt.Errorf("binding memory: %w", err)
		}
	}
	attributes := &syscall.ProcAttr{
		Dir:   spec.dir,
		Env:   (&exec.Cmd{Env: append(spec.env, descriptorVariables...)}).Environ(), // keeps the last of each name
		Sys:   rankAttributes(),
		Files: descriptorTable(inherited),
	}
	p.pid, err = syscall.ForkExec(spec.path, spec.argv, attributes)
	if errors.Is(err, syscall.EBADF) { // The child found no free number to which to move a descriptor.
		return syscall.EMFILE
	}
	return err
}

// signal reaches the rank's whole group, but only while the rank lives: afterwards its id may be another's.
func (p *process) signal(signal syscall.Signal) {
	if !p.exited.Load() {
		_ = syscall.Kill(-p.pid, signal)
	}
}

func (p *process) release() {
	if p.pid > 0 {
		p.signal(syscall.SIGKILL)
	}
	if kill := p.killGroup.Swap(nil); kill != nil {
		(*kill)()
	}
	for _, file := range p.held {
		file.Close()
	}
}
