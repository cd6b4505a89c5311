package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/launch/hostlist"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
)

// hangUpTime is how long ssh gets to exit by itself once its input has ended.
const hangUpTime = time.Second

// remoteParameters say how to start a helper.
type remoteParameters struct {
	host     hostlist.Host
	access   Access
	settings param.Values
}

// A remoteExecutor is a helper, and the ssh that leads to it.
type remoteExecutor struct {
	remoteParameters

	login         *login
	link          *link
	stopHeartbeat func()
	platform      string
	finished      chan struct{} // closed when the helper has cleaned up, or is lost
	share         int           // how many ranks the helper starts
	frames        frameBatcher

	mu      sync.Mutex
	running map[int]bool // by rank; nil once the host is lost
	exited  int
}

func (r *remoteExecutor) probe(ctx context.Context, placement Placement) (info hostInfo, err error) {
	timeout := param.HostTimeout.In(r.settings)
	if r.login, err = logIn(ctx, r.access, r.host, param.SSHTimeout.In(r.settings), timeout); err != nil {
		return info, fmt.Errorf("cannot reach host %s: %w", r.host.Name, err)
	}
	r.link = newLink(r.login.replies, r.login.input, timeout, 0, func(message) {})
	r.stopHeartbeat = sync.OnceFunc(startHeartbeat(r.login.input, timeout, false))
	reply, err := r.ask(ctx, message{Kind: kindProbe, Assignment: &assignment{Placement: placement}})
	if err != nil {
		return info, err
	}
	if reply.Info == nil {
		return info, r.lose(errGarbled)
	}
	r.platform = reply.Info.Platform
	return *reply.Info, nil
}

func (r *remoteExecutor) ask(ctx context.Context, request message) (message, error) {
	r.link.send(request)
	reply, err := r.link.receive(ctx)
	if err != nil {
		return reply, r.lose(err)
	}
	return reply, r.failure(reply.Failure)
}

func (r *remoteExecutor) failure(c *wireError) error {
	if c == nil {
		return nil
	}
	return failure(c.Code, "host %s: %s", r.host.Name, c.Text)
}

// lose gives up on the host.
func (r *remoteExecutor) lose(cause error) error {
	r.stopHeartbeat()
	if errors.Is(cause, errClosed) {
		r.login.end(hangUpTime) // It may yet say why.
	} else {
		r.login.end(0)
	}
	return fmt.Errorf("lost host %s: %w", r.host.Name, r.login.explain(cause))
}

func (r *remoteExecutor) prepare(ctx context.Context, s *assignment, programs *programs) (layout, error) {
	r.share = s.Share
	s.Dir, _ = os.Getwd()
	s.Environ = slices.DeleteFunc(os.Environ(), describesThisMachine)
	reply, err := r.ask(ctx, message{Kind: kindPrepare, Assignment: s})
	if err != nil {
		return layout{}, err
	}
	for _, app := range s.appsInUse() {
		lack := reply.Lacking[app]
		if r.access.Preload || programs.isSource(app) || lack != nil && programs.isBuiltFor(app, r.platform, r.access.PlatformOf) {
			err = r.install(ctx, app, programs)
		} else if err = r.failure(lack); err != nil && programs.isHere(app) {
			err = fmt.Errorf("%w (--preload-binary copies it there)", err)
		}
		if err != nil {
			return layout{}, err
		}
	}
	return reply.Layout, nil
}

func (r *remoteExecutor) install(ctx context.Context, app int, programs *programs) error {
	path, err := programs.find(ctx, app, r.platform)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() {
		// Only a whole file is ended, so that half a program is never run.
		to := r.link.stream(streamProgram, app)
		if _, err := io.Copy(to, file); err != nil {
			fail(err)
		} else {
			to.end()
		}
	}()
	_, err = r.ask(ctx, message{Kind: kindInstall, App: app})
	return err
}

func (r *remoteExecutor) reportTo(events chan<- event, server *pmi.Server) {
	go server.ServeRelay(r.link.stream(streamRelay, 0), r.share)
	r.running, r.finished = map[int]bool{}, make(chan struct{})
	go func() {
		finished := sync.OnceFunc(func() { close(r.finished) })
		defer finished()
		for {
			m, err := r.link.receive(context.Background())
			switch {
			case errors.Is(err, errHungUp):
				return
			case err != nil:
				r.reportLoss(events, r.lose(err))
				return
			case m.Kind == kindDone:
				finished()
			case m.Kind == kindStarted:
				events <- event{started: &startedRank{m.Rank, m.PID, m.CPUs}}
			case m.Kind == kindExited:
				r.reportExit(events, m)
			}
		}
	}()
}

func (r *remoteExecutor) reportExit(events chan<- event, m message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running[m.Rank] {
		delete(r.running, m.Rank)
		r.exited++
		events <- event{fatal: r.failure(m.Failure), exit: &exit{m.Rank, m.Status, m.Failure != nil}}
	}
}

func (r *remoteExecutor) reportLoss(events chan<- event, loss error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	events <- event{loss: loss}
	for _, rank := range slices.Sorted(maps.Keys(r.running)) {
		events <- event{exit: &exit{rank: rank, unseen: true}}
	}
	r.running = nil
}

func (r *remoteExecutor) start(rank, appNum int, stdin io.Reader) (rankStreams, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running == nil {
		return rankStreams{}, fmt.Errorf("cannot start rank %d: host %s is lost", rank, r.host.Name)
	}
	r.running[rank] = true
	r.link.send(message{Kind: kindStart, Rank: rank, App: appNum, Stdin: stdin != nil})
	stream := func(kind int) *stream { return r.link.stream(kind, rank) }
	if stdin != nil {
		go stream(streamStdin).copyFrom(stdin)
	}
	send := func(f frame) { r.frames.send(r.link, rank, f) }
	// The helper ends the PMI and control streams before it reports the exit.
	return rankStreams{stream(streamStdout), stream(streamStderr), stream(streamPMI), stream(streamControl), send, func() {}}, nil
}

func (r *remoteExecutor) announce(f frame) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running != nil && r.exited < r.share { // At the end of a job, most hosts have nobody left to tell.
		r.link.send(message{Kind: kindFrame, Frame: f})
	}
}

func (r *remoteExecutor) signal(signal syscall.Signal) {
	written := make(chan struct{})
	r.link.send(message{Kind: kindSignal, Signal: signal, written: written})
	if signal == syscall.SIGTSTP { // This process stops next.
		select {
		case <-written:
		case <-r.link.failed:
		}
	}
}

func (r *remoteExecutor) terminate() {
	r.link.mustReply.Store(true) // A stopped helper must not hold up the end of the job for ever.
	r.link.send(message{Kind: kindTerminate})
}

func (r *remoteExecutor) finish() {
	r.link.send(message{Kind: kindFinish})
	<-r.finished
}

var errHungUp = errors.New("mpirun hung up")

func (r *remoteExecutor) close() {
	if r.link != nil {
		r.link.fail(errHungUp)
		r.stopHeartbeat()
		r.login.end(hangUpTime)
	}
}
