package launch

import (
	"cmp"
	"context"
	"io"
	"runtime"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/pmi"
)

// An executor is one host as the supervisor sees it: this machine, or another behind a helper. Its methods are called in
// this order, one at a time, and close at any point. Only another host may be signalled or terminated during finish.
type executor interface {
	// probe makes contact.
	probe(ctx context.Context, placement Placement) (hostInfo, error)
	// prepare checks all that can be checked before a rank starts, and gets the programs to the host.
	prepare(ctx context.Context, s *assignment, programs *programs) (layout, error)
	// reportTo names the queue for the executor's events, which has room for all of them, and the server that a
	// helper's relay is to ask.
	reportTo(events chan<- event, server *pmi.Server)
	start(rank, appNum int, stdin io.Reader) (rankStreams, error)
	// announce sends a frame to every rank, once it listens.
	announce(frame)
	signal(syscall.Signal)
	terminate()
	// finish ends what the ranks, which have all exited, left running. Then their output ends.
	finish()
	close()
}

// rankStreams are the launcher's ends of a rank's streams.
type rankStreams struct {
	stdout, stderr outputReader
	pmi            io.ReadWriter
	control        io.Reader
	send           func(frame) // on the control socket; any goroutine may call it, and it never blocks
	drainPMI       func()      // makes pmi and control end after what the rank, which has exited, wrote to them
}

// An outputReader is output of a rank.
type outputReader interface {
	io.Reader
	readBefore(deadline time.Time, p []byte) (int, error)
}

// An event is something that a rank or a host did. Events share a queue, whose order decides which failure is the
// first.
type event struct {
	fatal   error
	loss    error // of a host; the exits of its ranks follow
	started *startedRank
	exit    *exit
}

type startedRank struct {
	rank, pid int
	cpus      []int
}

// A hostInfo is what a host says about itself.
type hostInfo struct {
	Slots       int    // by its hardware
	Descriptors int    // that one process may have
	Platform    string // GOOS/GOARCH
}

const ownPlatform = runtime.GOOS + "/" + runtime.GOARCH

// A localExecutor is the host that this process runs on.
type localExecutor struct {
	*processSet
	fanOut
	hardware   hardware
	assignment *assignment
	cpus       [][]int        // by rank on the host; nil for an unbound one
	programs   map[int]string // by app
	events     chan<- event
}

func newLocalExecutor() *localExecutor {
	l := &localExecutor{programs: map[int]string{}}
	l.processSet = newProcessSet(0, func(e exit) { l.events <- event{exit: &e} })
	return l
}

func (l *localExecutor) probe(_ context.Context, placement Placement) (_ hostInfo, err error) {
	if l.hardware, err = placement.probe(); err != nil {
		return hostInfo{}, err
	}
	return hostInfo{placement.slots(l.hardware), descriptorLimit(), ownPlatform}, nil
}

func (l *localExecutor) prepare(ctx context.Context, s *assignment, programs *programs) (_ layout, err error) {
	if err := l.accept(s); err != nil {
		return layout{}, err
	}
	for _, app := range s.appsInUse() {
		if l.programs[app], err = programs.find(ctx, app, ownPlatform); err != nil {
			return layout{}, err
		}
	}
	return l.layout(), nil
}

func (l *localExecutor) layout() layout {
	if l.assignment.Display.Topology {
		return layout{l.cpus, l.hardware.describe()}
	}
	return layout{CPUs: l.cpus}
}

// accept takes on an assignment, all but its programs.
func (l *localExecutor) accept(s *assignment) (err error) {
	for _, app := range s.appsInUse() {
		if err := cmp.Or(s.Apps[app].resolveDir(), s.Apps[app].checkAuditor()); err != nil {
			return err
		}
	}
	l.assignment, l.grace = s, s.Grace
	l.cpus, err = s.bind(l.hardware)
	return err
}

func (l *localExecutor) reportTo(events chan<- event, _ *pmi.Server) { l.events = events }

func (l *localExecutor) start(rank, _ int, stdin io.Reader) (rankStreams, error) {
	i := l.assignment.indexOf(rank)
	spec := l.assignment.spec(i)
	spec.path, spec.cpus, spec.stdin = l.programs[l.assignment.Ranks[i].App], l.cpus[i], stdin
	p, err := l.processSet.start(spec)
	if err != nil {
		return rankStreams{}, err
	}
	if l.assignment.Placement.Report || l.assignment.Display.PIDs {
		l.events <- event{started: &startedRank{rank, p.pid, p.cpus}}
	}
	send := func(f frame) { l.send(f, rank) }
	return rankStreams{&p.stdout, &p.stderr, &p.pmi, l.connect(rank, &p.control), send, func() {
		p.pmi.drain()
		p.control.drain()
	}}, nil
}
