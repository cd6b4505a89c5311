package launch

import (
	"io"
	"sync"

	"github.com/muster-mpi/muster/internal/pmi"
)

// A switchboard holds the launcher's ends of a job's control sockets. Any goroutine may use it, and none is held up
// by a rank that does not read.
type switchboard struct {
	mu     sync.Mutex
	lines  map[int]*line // by rank: those that listen
	deaths []frame       // for ranks that listen later

	handlers map[pmi.FrameKind]func(rank int, payload []byte) // the monitors'; fixed before a rank starts
	failures chan error                                       // holds the first that was reported
	serving  sync.WaitGroup
}

type frame struct {
	kind    pmi.FrameKind
	payload []byte
}

// A line leads to one rank. The switchboard's lock guards it.
type line struct {
	control *pmi.Control
	outbox  []frame // its first frame is being written
}

// connect starts to serve a rank's control socket.
func (b *switchboard) connect(rank int, conn io.ReadWriter) {
	b.serving.Go(func() { b.serve(rank, conn) })
}

// fail has the supervisor end the job.
func (b *switchboard) fail(err error) {
	select {
	case b.failures <- err:
	default:
	}
}

// drain waits until the frames of the ranks, which have all exited, are handled. It returns a failure that nobody
// has taken yet.
func (b *switchboard) drain() error {
	b.serving.Wait()
	if len(b.failures) == 0 {
		return nil
	}
	return <-b.failures
}

func (b *switchboard) serve(rank int, conn io.ReadWriter) {
	l := &line{control: pmi.NewControl(conn)}
	for kind, handler := range b.handlers {
		l.control.Handle(kind, func(payload []byte) { handler(rank, payload) })
	}
	l.control.Handle(pmi.FrameListening, func([]byte) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.lines == nil {
			b.lines = map[int]*line{}
		}
		b.lines[rank] = l
		for _, death := range b.deaths {
			b.post(l, death)
		}
	})
	l.control.Serve()
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.lines, rank)
}

// announceDeath reaches the ranks that have never talked to the dead one, and so cannot notice by themselves.
func (b *switchboard) announceDeath(rank int, how error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	death := frame{pmi.FrameDeath, pmi.DeathNotice(rank, how.Error())}
	b.deaths = append(b.deaths, death)
	delete(b.lines, rank)
	for _, l := range b.lines {
		b.post(l, death)
	}
}

// post needs the lock.
func (b *switchboard) post(l *line, f frame) {
	if l.outbox = append(l.outbox, f); len(l.outbox) == 1 {
		go b.write(l)
	}
}

func (b *switchboard) write(l *line) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for ; len(l.outbox) > 0; l.outbox = l.outbox[1:] {
		next := l.outbox[0]
		b.mu.Unlock()
		_ = l.control.Send(next.kind, next.payload) // Whoever watches the process judges its end.
		b.mu.Lock()
	}
}
