package launch

import (
	"context"
	"io"
	"sync"
	"syscall"

	"github.com/muster-mpi/muster/internal/launch/hostlist"
	"github.com/muster-mpi/muster/internal/pmi"
)

// What the launcher keeps open: for a rank, two pipes and two sockets.
const descriptorsPerRank, descriptorsPerHelper, spareDescriptors = 4, 8, 64

// descriptorLimit is the hard limit, to which Go has raised the soft one.
func descriptorLimit() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, 1<<30))
}

// ranksPerProcess is how many ranks one process has descriptors for, beside so many helpers.
func ranksPerProcess(limit, helpers int) int {
	return (limit - spareDescriptors - helpers*descriptorsPerHelper) / descriptorsPerRank
}

// splitIfNeeded gives a node several helpers if one process would run out of descriptors, as it does at 240 ranks
// under the common limit of 1024.
func (p *plan) splitIfNeeded(n *node, ranks int) {
	const fewestPerHelper = 16 // With a lower limit, helpers would be most of the job.
	perHelper := ranksPerProcess(n.info.Descriptors, 0)
	room, parts := perHelper, []executor{n.executor}
	another := remoteParameters{hostlist.Host{Name: n.displayName()}, Access{Helper: p.Access.Helper}, p.settings}
	if remote, ok := n.executor.(*remoteExecutor); ok {
		another = remote.remoteParameters
	} else {
		room, parts = ranksPerProcess(n.info.Descriptors, len(p.known)-1)-p.load[n.key], nil
	}
	if ranks <= room || perHelper < fewestPerHelper || p.Access.Helper == "" {
		return
	}
	split := &splitExecutor{parts: parts, probed: len(parts), perPart: perHelper}
	for len(split.parts)*perHelper < ranks {
		split.parts = append(split.parts, &remoteExecutor{remoteParameters: another})
	}
	n.executor = split
}

// A splitExecutor runs the ranks of one host through several helpers. Each knows the whole assignment, and is asked to
// start only its part.
type splitExecutor struct {
	parts           []executor
	probed, perPart int
	started         int
}

func (s *splitExecutor) probe(ctx context.Context, placement Placement) (info hostInfo, err error) {
	for ; s.probed < len(s.parts) && err == nil; s.probed++ {
		info, err = s.parts[s.probed].probe(ctx, placement)
	}
	return info, err
}

func (s *splitExecutor) prepare(ctx context.Context, a *assignment, programs *programs) (l layout, err error) {
	_, err = s.probe(ctx, a.Placement)
	for i := 0; i < len(s.parts) && err == nil; i++ {
		own := *a
		own.Share = min(s.perPart, len(a.Ranks)-i*s.perPart)
		l, err = s.parts[i].prepare(ctx, &own, programs)
	}
	return l, err
}

func (s *splitExecutor) start(rank, appNum int, stdin io.Reader) (rankStreams, error) {
	part := s.parts[s.started/s.perPart]
	s.started++
	return part.start(rank, appNum, stdin)
}

func (s *splitExecutor) each(work func(executor)) {
	var all sync.WaitGroup
	for _, part := range s.parts {
		all.Go(func() { work(part) })
	}
	all.Wait()
}

func (s *splitExecutor) reportTo(events chan<- event, server *pmi.Server) {
	s.each(func(e executor) { e.reportTo(events, server) })
}

func (s *splitExecutor) announce(f frame) {
	for _, part := range s.parts {
		part.announce(f)
	}
}

func (s *splitExecutor) signal(signal syscall.Signal) { s.each(func(e executor) { e.signal(signal) }) }
func (s *splitExecutor) terminate()                   { s.each(executor.terminate) }
func (s *splitExecutor) finish()                      { s.each(executor.finish) }
func (s *splitExecutor) close()                       { s.each(executor.close) }
