package launch

import (
	"context"
	"io"
	"runtime"
	"syscall"
	"time"
)

// A site is one host as the supervisor sees it: this machine, or another behind a helper. Its methods are called in
// this order, one at a time, and close at any point.
type site interface {
	// survey makes contact, and returns how many ranks the host has room for.
	survey(ctx context.Context, placement Placement) (slots int, err error)
	// prepare checks all that can be checked before a rank starts, and gets the programs to the host.
	prepare(ctx context.Context, s *share, programs *programs) error
	// reportTo names the queue for the site's events, which has room for all of them.
	reportTo(news chan<- event)
	start(rank int, stdin io.Reader) (conduits, error)
	signal(syscall.Signal)
	terminate()
	// finish ends what the ranks, which have all exited, left running. Then their output ends.
	finish()
	close()
}

// conduits are the launcher's ends of a rank's streams.
type conduits struct {
	stdout, stderr feed
	pmi, control   io.ReadWriter
	drainPMI       func() // makes pmi and control end after what the rank, which has exited, wrote to them
}

// A feed is output of a rank.
type feed interface {
	io.Reader
	readBefore(deadline time.Time, p []byte) (int, error)
}

// An event is something that a rank or a host did. Events share a queue, whose order decides which failure is the
// first.
type event struct {
	complaint error
	loss      error // of a host; the exits of its ranks follow
	started   *binding
	exit      *exit
}

type binding struct {
	rank int
	cpus []int
}

// facts are what a helper says about its host.
type facts struct {
	Slots    int
	Platform string // GOOS/GOARCH
}

const ownPlatform = runtime.GOOS + "/" + runtime.GOARCH

// A localSite is the host that this process runs on.
type localSite struct {
	*node
	hardware hardware
	share    *share
	cpus     [][]int        // by rank on the host; nil for an unbound one
	programs map[int]string // by app
	news     chan<- event
}

func newLocalSite() *localSite {
	l := &localSite{programs: map[int]string{}}
	l.node = newNode(0, func(e exit) { l.news <- event{exit: &e} })
	return l
}

func (l *localSite) survey(_ context.Context, placement Placement) (slots int, err error) {
	if l.hardware, err = placement.survey(); err != nil {
		return 0, err
	}
	return placement.slots(l.hardware), nil
}

func (l *localSite) prepare(ctx context.Context, s *share, programs *programs) (err error) {
	if err := l.accept(s); err != nil {
		return err
	}
	for _, app := range s.appsInUse() {
		if l.programs[app], err = programs.find(ctx, app, ownPlatform); err != nil {
			return err
		}
	}
	return nil
}

// accept takes on a share of the job, all but its programs.
func (l *localSite) accept(s *share) (err error) {
	for _, app := range s.appsInUse() {
		if err := s.Apps[app].resolveDir(); err != nil {
			return err
		}
	}
	l.share, l.grace = s, s.Grace
	l.cpus, err = s.bind(l.hardware)
	return err
}

func (l *localSite) reportTo(news chan<- event) { l.news = news }

func (l *localSite) start(rank int, stdin io.Reader) (conduits, error) {
	i := l.share.indexOf(rank)
	spec := l.share.spec(i)
	spec.path, spec.cpus, spec.stdin = l.programs[l.share.Ranks[i].App], l.cpus[i], stdin
	p, err := l.node.start(spec)
	if err != nil {
		return conduits{}, err
	}
	if l.share.Placement.Report {
		l.news <- event{started: &binding{rank, p.cpus}}
	}
	return conduits{&p.stdout, &p.stderr, &p.pmi, &p.control, func() {
		p.pmi.drain()
		p.control.drain()
	}}, nil
}
