package launch

import (
	"io"
	"sync"

	"github.com/muster-mpi/muster/internal/pmi"
)

// A controlServer holds the launcher's ends of a job's control sockets. Any goroutine may use it, and none is held up
// by a rank that does not read.
type controlServer struct {
	mu     sync.Mutex
	conns  map[int]*controlConn // by rank: those that listen
	deaths []frame              // for ranks that listen later

	handlers map[pmi.FrameKind]func(rank int, payload []byte) // the monitors'; fixed before a rank starts
	failures chan error                                       // holds the first that was reported
	serving  sync.WaitGroup
}

type frame struct {
	kind    pmi.FrameKind
	payload []byte
}

// A controlConn leads to one rank. The controlServer's lock guards it.
type controlConn struct {
	control *pmi.Control
	outbox  []frame // its first frame is being written
}

// connect starts to serve a rank's control socket.
func (c *controlServer) connect(rank int, conn io.ReadWriter) {
	c.serving.Go(func() { c.serve(rank, conn) })
}

// fail has the supervisor end the job.
func (c *controlServer) fail(err error) {
	select {
	case c.failures <- err:
	default:
	}
}

// drain waits until the frames of the ranks, which have all exited, are handled. It returns a failure that nobody
// has taken yet.
func (c *controlServer) drain() error {
	c.serving.Wait()
	if len(c.failures) == 0 {
		return nil
	}
	return <-c.failures
}

func (c *controlServer) serve(rank int, conn io.ReadWriter) {
	l := &controlConn{control: pmi.NewControl(conn)}
	for kind, handler := range c.handlers {
		l.control.Handle(kind, func(payload []byte) { handler(rank, payload) })
	}
	l.control.Handle(pmi.FrameListening, func([]byte) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.conns == nil {
			c.conns = map[int]*controlConn{}
		}
		c.conns[rank] = l
		for _, death := range c.deaths {
			c.postLocked(l, death)
		}
	})
	l.control.Serve()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.conns, rank)
}

// announceDeath reaches the ranks that have never talked to the dead one, and so cannot notice by themselves.
func (c *controlServer) announceDeath(rank int, how error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	death := frame{pmi.FrameDeath, pmi.DeathNotice(rank, how.Error())}
	c.deaths = append(c.deaths, death)
	delete(c.conns, rank)
	for _, l := range c.conns {
		c.postLocked(l, death)
	}
}

func (c *controlServer) postLocked(l *controlConn, f frame) {
	l.outbox = append(l.outbox, f)
	if len(l.outbox) == 1 {
		go c.write(l)
	}
}

func (c *controlServer) write(l *controlConn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for ; len(l.outbox) > 0; l.outbox = l.outbox[1:] {
		next := l.outbox[0]
		c.mu.Unlock()
		_ = l.control.Send(next.kind, next.payload) // The exit status decides how the rank ended.
		c.mu.Lock()
	}
}
