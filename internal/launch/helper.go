package launch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/pmi"
)

// HelperFlag is the first argument of mpirun on the other hosts of a job.
const HelperFlag = "--muster-helper"

// A helper runs one host's part of a job for an mpirun on another host, and decides nothing while it hears from it.
type helper struct {
	link     *link
	executor *localExecutor
	relay    *pmi.Relay
	folder   string // for copies of programs; made when the first arrives, unless the helper is one
	events   chan event
	running  map[int]func() // by rank: returns when the PMI requests of a rank that has exited have been passed on
}

// RunHelper is the main function of a helper. args, which follow HelperFlag, are how long mpirun may be silent,
// and the folder to remove if the helper is a copy. With none, it only prints its greeting. cleanup is as in Job.
func RunHelper(args, cleanup []string) error {
	if len(args) == 0 {
		_, err := fmt.Println(helperGreeting)
		return err
	}
	timeout, err := time.ParseDuration(args[0])
	if err != nil {
		return err
	}
	h := &helper{executor: newLocalExecutor(), running: map[int]func(){}}
	h.folder = filepath.Join(os.TempDir(), "mpirun-"+rand.Text())
	if len(args) > 1 {
		h.folder = args[1]
	}
	if h.folder, err = filepath.Abs(h.folder); err != nil {
		return err
	}
	// The cleanup command may be in the folder, so one exitHook does both in turn.
	const cleanUpAndRemove = `"$@"; rm -rf "$0"`
	h.executor.cleanUpOnDeath(slices.Concat([]string{"/bin/sh", "-c", cleanUpAndRemove, h.folder}, cleanup))
	defer h.executor.hook.cancel()
	defer os.RemoveAll(h.folder)
	defer h.executor.close()
	fmt.Println(helperGreeting)
	defer startHeartbeat(os.Stdout, timeout, true)()
	// When a link is cut, mpirun must be first to give up. Otherwise the end of these ranks would look like the cause.
	const extraBeats = 2
	h.link = newLink(os.Stdin, os.Stdout, timeout, extraBeats, h.executor.deliver)
	h.serve()
	if errors.Is(h.link.cause, errSilent) { // If only one direction is cut, mpirun passes this on.
		return fmt.Errorf("its helper had %w from mpirun", errSilent)
	}
	return nil
}

func (h *helper) serve() {
	for {
		select {
		case m := <-h.link.control:
			h.handleRequest(m)
		case e := <-h.events:
			h.pass(e)
		case <-h.link.failed:
			h.abandon()
			return
		}
	}
}

func (h *helper) handleRequest(m message) {
	reply, err := message{Kind: kindDone}, error(nil)
	switch m.Kind {
	case kindProbe:
		reply.Info = new(hostInfo)
		*reply.Info, err = h.executor.probe(context.Background(), m.Assignment.Placement)
	case kindPrepare:
		if reply.Lacking, err = h.prepare(m.Assignment); err == nil {
			reply.Layout = h.executor.layout()
		}
	case kindInstall:
		err = h.install(m.App)
	case kindFinish:
		h.executor.finish()
		os.RemoveAll(h.folder)
	case kindStart:
		h.start(m.Rank, m.App, m.Stdin)
		return
	case kindSignal:
		if m.Signal == syscall.SIGTSTP || m.Signal == syscall.SIGCONT {
			h.link.suspended.Store(m.Signal == syscall.SIGTSTP)
		}
		h.executor.signal(m.Signal)
		return
	case kindTerminate:
		h.executor.terminate()
		return
	}
	reply.Failure = toWireError(err)
	h.link.send(reply)
}

// prepare returns why each program that the host lacks cannot run.
func (h *helper) prepare(s *assignment) (map[int]*wireError, error) {
	if os.Chdir(s.Dir) == nil { // Otherwise the ranks start where the login did.
		os.Setenv("PWD", s.Dir)
	}
	if err := h.executor.accept(s); err != nil {
		return nil, err
	}
	h.events = make(chan event, 2*len(s.Ranks))
	h.executor.reportTo(h.events, nil)
	h.relay = pmi.NewRelay(h.link.stream(streamRelay, 0), s.Job, s.Share)
	lacking := map[int]*wireError{}
	for _, i := range s.appsInUse() {
		app := s.Apps[i]
		folders := append(app.searchPath(s.Environ), filepath.SplitList(os.Getenv("PATH"))...)
		path, isSource, err := findProgram(app, folders)
		if isSource {
			err = failure(codeNotExecutable, "cannot run %s: Go source must be on the machine that runs mpirun", app.Argv[0])
		}
		h.executor.programs[i] = path
		if err != nil {
			lacking[i] = toWireError(err)
		}
	}
	return lacking, nil
}

func (h *helper) install(app int) error {
	name := h.executor.assignment.Apps[app].name()
	path := filepath.Join(h.folder, strconv.Itoa(app), name)
	h.executor.programs[app] = path
	if err := save(path, h.link.stream(streamProgram, app)); err != nil {
		return fmt.Errorf("cannot keep a copy of %s: %w", name, err)
	}
	return nil
}

func save(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func (h *helper) start(rank, appNum int, hasStdin bool) {
	stream := func(kind int) *stream { return h.link.stream(kind, rank) }
	var stdin io.Reader
	if hasStdin {
		stdin = stream(streamStdin)
	}
	c, err := h.executor.start(rank, appNum, stdin)
	if err != nil {
		for _, kind := range []int{streamStdout, streamStderr, streamPMI, streamControl} {
			stream(kind).end()
		}
		h.link.send(message{Kind: kindExited, Rank: rank, Failure: toWireError(err)})
		return
	}
	go stream(streamStdout).copyFrom(c.stdout)
	go stream(streamStderr).copyFrom(c.stderr)
	var passedOn sync.WaitGroup
	passedOn.Go(func() { stream(streamControl).copyFrom(c.control) })
	passedOn.Go(func() {
		h.relay.Serve(c.pmi, stream(streamPMI), appNum)
		stream(streamPMI).end()
	})
	go func() {
		_, _ = io.Copy(c.pmi, stream(streamPMI))
		_, _ = io.Copy(io.Discard, stream(streamPMI)) // Replies to a rank that has gone must not hold up the server.
	}()
	h.running[rank] = func() {
		c.drainPMI()
		passedOn.Wait()
	}
}

func (h *helper) pass(e event) {
	if e.started != nil {
		h.link.send(message{Kind: kindStarted, Rank: e.started.rank, PID: e.started.pid, CPUs: e.started.cpus})
		return
	}
	h.running[e.exit.rank]()
	delete(h.running, e.exit.rank)
	h.link.send(message{Kind: kindExited, Rank: e.exit.rank, Status: e.exit.status})
}

// abandon ends the ranks of an mpirun that is gone.
func (h *helper) abandon() {
	if len(h.running) > 0 {
		h.executor.terminate()
	}
	for killAt := time.After(h.executor.grace); len(h.running) > 0; {
		select {
		case e := <-h.events:
			h.pass(e)
		case <-killAt:
			h.executor.signal(syscall.SIGKILL)
		}
	}
	h.executor.finish()
}
