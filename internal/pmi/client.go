package pmi

import "sync"

// A Client is a rank's connection to its launcher, in whichever protocol that speaks. It is safe for concurrent use.
type Client struct {
	rank, size, appNum, universeSize int

	protocol protocol
	pmi1     *pmi1 // the same as protocol, or nil. It has the requests that only Muster's mpirun serves.
	layout   func() []int
}

// A protocol is what every launcher serves. [Client] describes the methods.
type protocol interface {
	Put(key string, value []byte) error
	Get(owner int, key string) ([]byte, error)
	Barrier() error
	Layout() []int
	Abort(code int)
	Finalize() error
	Publish(service, port string) error
	Lookup(service string) (port string, err error)
	Unpublish(service string) error
}

// Connect greets the launcher that the environment names. It returns nil and no error for a process that is on its
// own, and an error under a launcher that Muster cannot speak to.
func Connect(getenv func(string) string) (*Client, error) {
	if getenv("PMI_FD") != "" {
		return connectPMI1(getenv)
	}
	if speaksPMIx, err := chooseWithoutPMI1(getenv); !speaksPMIx {
		return nil, err
	}
	return connectPMIx(getenv)
}

func (c *Client) speak(p protocol) *Client {
	c.protocol, c.layout = p, sync.OnceValue(p.Layout)
	return c
}

// Rank returns this process's rank in its job.
func (c *Client) Rank() int { return c.rank }

// Size returns the number of ranks in the job.
func (c *Client) Size() int { return c.size }

// AppNum returns which of the job's programs this rank runs, or -1 if the launcher does not say.
func (c *Client) AppNum() int { return c.appNum }

// UniverseSize returns how many ranks could usefully run, or -1 if the launcher does not say.
func (c *Client) UniverseSize() int { return c.universeSize }

// Layout returns the number of each rank's host, or nil if the launcher does not say. Hosts count from 0 in the order
// of their first ranks. The caller must not change the slice.
func (c *Client) Layout() []int { return c.layout() }

// Put publishes a value of this rank's, which every rank can Get after the next Barrier. A rank puts each key once. A
// key has at most 42 printable ASCII characters, without a space or any of =;\{|}~.
func (c *Client) Put(key string, value []byte) error { return c.protocol.Put(key, value) }

// Get returns the value that the owner Put before the last Barrier. It may have to wait for another goroutine's
// Barrier to end. Nothing is cached.
func (c *Client) Get(owner int, key string) ([]byte, error) { return c.protocol.Get(owner, key) }

// Barrier returns once every rank of the job has called it.
func (c *Client) Barrier() error { return c.protocol.Barrier() }

// Abort asks the launcher to end the job with an exit code: the caller exits next. It works while another goroutine
// is blocked in Barrier.
func (c *Client) Abort(code int) { c.protocol.Abort(code) }

// Finalize tells the launcher that this rank may exit, and closes the connection. Under PMIx, Get, Abort and the names
// go on working.
func (c *Client) Finalize() error { return c.protocol.Finalize() }

// Suspend is Finalize, but keeps the connection for Resume. It is for Muster's mpirun only.
func (c *Client) Suspend() error { return c.pmi1.finalize() }

// Resume tells Muster's mpirun that this rank must not exit after all.
func (c *Client) Resume() error {
	_, err := c.pmi1.call("muster_resume", "muster_resumed")
	return err
}
