package launch

import (
	"io"
	"sync"

	"github.com/muster-mpi/muster/internal/pmi"
)

// A controlServer handles the frames that a job's ranks send on their control sockets. Any goroutine may use it.
type controlServer struct {
	listeners sync.Map // by rank: the func(frame) that sends to it

	handlers map[pmi.FrameKind]func(rank int, payload []byte) // the monitors'; fixed before a rank starts
	failures chan error                                       // holds the first that was reported
	serving  sync.WaitGroup
}

// connect starts to serve a rank's control socket.
func (c *controlServer) connect(rank int, frames io.Reader, send func(frame)) {
	control := pmi.NewControl(struct {
		io.Reader
		io.Writer
	}{frames, nil})
	for kind, handler := range c.handlers {
		control.Handle(kind, func(payload []byte) { handler(rank, payload) })
	}
	control.Handle(pmi.FrameListening, func([]byte) { c.listeners.Store(rank, send) })
	c.serving.Go(func() {
		control.Serve()
		c.listeners.Delete(rank)
	})
}

// send reports false if the rank does not listen.
func (c *controlServer) send(rank int, f frame) bool {
	send, listens := c.listeners.Load(rank)
	if listens {
		send.(func(frame))(f)
	}
	return listens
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

// announceDeath reaches the ranks that have never talked to the dead one, and so cannot notice by themselves.
func (s *supervisor) announceDeath(rank int, how error) {
	death := frame{pmi.FrameDeath, pmi.DeathNotice(rank, how.Error())}
	for _, node := range s.nodes {
		node.announce(death)
	}
}
