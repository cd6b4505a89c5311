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
)

// HelperFlag is the first argument of mpirun on the other hosts of a job.
const HelperFlag = "--muster-helper"

// A helper runs one host's share of a job for an mpirun on another host, and decides nothing while it hears from it.
type helper struct {
	link    *link
	site    *localSite
	folder  string // for copies of programs; made when the first arrives, unless the helper is one
	news    chan event
	running map[int]func() // by rank: returns when the PMI requests of a rank that has exited have been passed on
}

// Help is the life of a helper. args, which follow HelperFlag, are how long mpirun may be silent, and the folder to
// remove if the helper is a copy. With none, it only prints its greeting. sweeper is as in Job.
func Help(args, sweeper []string) error {
	if len(args) == 0 {
		_, err := fmt.Println(helperGreeting)
		return err
	}
	patience, err := time.ParseDuration(args[0])
	if err != nil {
		return err
	}
	h := &helper{site: newLocalSite(), running: map[int]func(){}}
	if h.folder = filepath.Join(os.TempDir(), "mpirun-"+rand.Text()); len(args) > 1 {
		h.folder = args[1]
	}
	if h.folder, err = filepath.Abs(h.folder); err != nil {
		return err
	}
	// The sweeper may be in the folder, so one standby does both in turn.
	const sweepAndRemove = `"$@"; rm -rf "$0"`
	defer onDeath(slices.Concat([]string{"/bin/sh", "-c", sweepAndRemove, h.folder}, sweeper, []string{h.site.mark.value})...).dismiss()
	defer os.RemoveAll(h.folder)
	defer h.site.close()
	fmt.Println(helperGreeting)
	h.link = newLink(os.Stdin, os.Stdout, patience)
	h.serve()
	return nil
}

func (h *helper) serve() {
	for {
		select {
		case m := <-h.link.control:
			h.obey(m)
		case e := <-h.news:
			h.pass(e)
		case <-h.link.dead:
			h.abandon()
			return
		}
	}
}

func (h *helper) obey(m message) {
	reply, err := message{Kind: kindDone}, error(nil)
	switch m.Kind {
	case kindSurvey:
		reply.Facts = &facts{Platform: ownPlatform}
		reply.Facts.Slots, err = h.site.survey(context.Background(), m.Share.Placement)
	case kindPrepare:
		reply.Lacking, err = h.prepare(m.Share)
	case kindInstall:
		err = h.install(m.App)
	case kindFinish:
		h.site.finish()
		os.RemoveAll(h.folder)
	case kindStart:
		h.start(m.Rank, m.Stdin)
		return
	case kindSignal:
		if m.Signal == syscall.SIGTSTP || m.Signal == syscall.SIGCONT {
			h.link.patient.Store(m.Signal == syscall.SIGTSTP)
		}
		h.site.signal(m.Signal)
		return
	case kindTerminate:
		h.site.terminate()
		return
	}
	reply.Failure = complaintOf(err)
	h.link.send(reply)
}

// prepare returns why each program that the host lacks cannot run.
func (h *helper) prepare(s *share) (map[int]*complaint, error) {
	if os.Chdir(s.Dir) == nil { // Otherwise the ranks start where the login did.
		os.Setenv("PWD", s.Dir)
	}
	if err := h.site.accept(s); err != nil {
		return nil, err
	}
	h.news = make(chan event, 2*len(s.Ranks))
	h.site.reportTo(h.news)
	lacking := map[int]*complaint{}
	for _, i := range s.appsInUse() {
		app := s.Apps[i]
		folders := append(app.searchPath(s.Environ), filepath.SplitList(os.Getenv("PATH"))...)
		path, isSource, err := findProgram(app, folders)
		if isSource {
			err = failure(codeNotExecutable, "cannot run %s: Go source must be on the machine that runs mpirun", app.Argv[0])
		}
		if h.site.programs[i] = path; err != nil {
			lacking[i] = complaintOf(err)
		}
	}
	return lacking, nil
}

func (h *helper) install(app int) error {
	name := h.site.share.Apps[app].name()
	path := filepath.Join(h.folder, strconv.Itoa(app), name)
	h.site.programs[app] = path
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

func (h *helper) start(rank int, hasStdin bool) {
	stream := func(kind int) *stream { return h.link.stream(kind, rank) }
	var stdin io.Reader
	if hasStdin {
		stdin = stream(streamStdin)
	}
	c, err := h.site.start(rank, stdin)
	if err != nil {
		for _, kind := range []int{streamStdout, streamStderr, streamPMI, streamControl} {
			stream(kind).end()
		}
		h.link.send(message{Kind: kindExited, Rank: rank, Failure: complaintOf(err)})
		return
	}
	go stream(streamStdout).pour(c.stdout)
	go stream(streamStderr).pour(c.stderr)
	var passedOn sync.WaitGroup
	for far, near := range map[int]io.ReadWriter{streamPMI: c.pmi, streamControl: c.control} {
		passedOn.Go(func() { stream(far).pour(near) })
		go func() {
			_, _ = io.Copy(near, stream(far))
			_, _ = io.Copy(io.Discard, stream(far)) // Replies to a rank that has gone must not hold up the server.
		}()
	}
	h.running[rank] = func() {
		c.drainPMI()
		passedOn.Wait()
	}
}

func (h *helper) pass(e event) {
	if e.started != nil {
		h.link.send(message{Kind: kindStarted, Rank: e.started.rank, CPUs: e.started.cpus})
		return
	}
	h.running[e.exit.rank]()
	delete(h.running, e.exit.rank)
	h.link.send(message{Kind: kindExited, Rank: e.exit.rank, Status: e.exit.status})
}

// abandon ends the ranks of an mpirun that is gone.
func (h *helper) abandon() {
	if len(h.running) > 0 {
		h.site.terminate()
	}
	for killAt := time.After(h.site.grace); len(h.running) > 0; {
		select {
		case e := <-h.news:
			h.pass(e)
		case <-killAt:
			h.site.signal(syscall.SIGKILL)
		}
	}
	h.site.finish()
}
