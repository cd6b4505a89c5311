// Package pmix is a client of OpenPMIx, the server in Slurm's srun --mpi=pmix, Open MPI's mpirun and PRRTE. The PMIx
// standard fixes only a C interface. This package speaks the protocol below it, so that Go programs stay static.
//
// Every rank links this package, so it must not import net, which slows the start of a process.
package pmix

import (
	"cmp"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	commandJobData byte = iota
	commandAbort
	commandCommit
	commandFence
	commandGet
	commandFinalize
	commandPublish
	commandLookup
	commandUnpublish
)

// allRanks is PMIX_RANK_WILDCARD.
const allRanks = 0xfffffffe

// abortTimeout is how long a rank waits for the launcher to take note of an abort.
const abortTimeout = 5 * time.Second

func request(command byte) buffer { return buffer(nil).item().byte(command) }

// A Client is a rank's connection to its server. It is safe for concurrent use, and no request waits for another.
type Client struct {
	Job
	server server
	// watching is set while the end of the connection would mean that the launcher is gone.
	watching atomic.Bool

	open       sync.RWMutex // read-held during a request
	conn       *conn        // nil after Finalize
	connecting sync.Mutex   // held during a request after Finalize

	putting     sync.Mutex
	uncommitted buffer
}

// Connect greets the server that the environment names. It calls lost if the server goes away before Finalize or Abort.
func Connect(getenv func(string) string, lost func(error)) (*Client, error) {
	s, err := serverIn(getenv)
	if err != nil {
		return nil, err
	}
	c := &Client{server: s}
	c.conn, err = s.connect(func(cause error) {
		if c.watching.Load() {
			lost(cause)
		}
	})
	if err != nil {
		return nil, err
	}
	reply, err := c.conn.call(request(commandJobData))
	if err == nil {
		c.Job, err = readJob(reply, int(s.rank))
	}
	if err != nil {
		c.conn.socket.Close()
		return nil, err
	}
	c.watching.Store(true)
	return c, nil
}

// ask makes a request. A server hears nothing more on a connection after Finalize, but MPI can be started again. So a
// later request has a connection of its own.
func (c *Client) ask(what string, message buffer) (reply *reader, err error) {
	c.open.RLock()
	defer c.open.RUnlock()
	if c.conn != nil {
		reply, err = c.conn.ask(message)
	} else {
		reply, err = c.askAfterFinalize(message)
	}
	if err != nil {
		return nil, fmt.Errorf("PMIx %s: %w", what, err)
	}
	return reply, nil
}

func (c *Client) askAfterFinalize(message buffer) (*reader, error) {
	c.connecting.Lock()
	defer c.connecting.Unlock()
	conn, err := c.server.connect(func(error) {})
	if err != nil {
		return nil, err
	}
	reply, err := conn.ask(message)
	return reply, cmp.Or(err, conn.finalize())
}

func (c *conn) finalize() error {
	_, err := c.ask(request(commandFinalize))
	return cmp.Or(err, c.socket.Close())
}

// Put keeps a value for the next Barrier to publish.
func (c *Client) Put(key string, value []byte) error {
	c.putting.Lock()
	defer c.putting.Unlock()
	c.uncommitted = c.uncommitted.item().string(key).kind(typeBytes).bytes(value)
	return nil
}

func (c *Client) commit() error {
	const local, remote, undescribed = 1, 2, 1
	c.putting.Lock()
	defer c.putting.Unlock()
	message := request(commandCommit)
	if len(c.uncommitted) > 0 {
		for _, scope := range []byte{local, remote} {
			message = message.item().byte(scope).item().byte(undescribed).bytes(c.uncommitted)
		}
	}
	c.uncommitted = nil
	_, err := c.ask("commit", message)
	return err
}

// Barrier returns once every rank has called it, and their values have reached this host's server.
func (c *Client) Barrier() error {
	if err := c.commit(); err != nil {
		return err
	}
	everyone := request(commandFence).item().size(1).item().string(c.server.namespace).uint32(allRanks)
	_, err := c.ask("fence", everyone.item().size(1).info("pmix.collect", typeBool).byte(1))
	return err
}

// Get returns the value that the owner Put before the last Barrier.
func (c *Client) Get(owner int, key string) ([]byte, error) {
	what := fmt.Sprintf("get of rank %d's %s", owner, key)
	reply, err := c.ask(what, request(commandGet).item().string(c.server.namespace).item().uint32(uint32(owner)).
		item().size(0).item().string(key))
	if err != nil {
		return nil, err
	}
	value, err := findValue(reply, owner, key)
	if err != nil {
		return nil, fmt.Errorf("PMIx %s: %w", what, err)
	}
	return value, nil
}

// findValue searches a reply to a get, which may hold all values of the owner, and those of the job.
func findValue(r *reader, owner int, key string) (found []byte, err error) {
	err = ErrNotFound
	r.varints = r.more() && r.rest[0] != 0 // A count of fixed width starts with a zero.
	for r.more() {
		blob := reader{rest: r.item().bytes(), varints: r.varints}
		if int(blob.item().proc()) != owner {
			continue
		}
		blob.pairs(func(k []byte, v value) {
			if string(k) == key {
				found, err = v.bytes, nil
			}
		})
		r.fail(blob.err)
	}
	if err != nil {
		return nil, cmp.Or(r.err, err)
	}
	return found, nil
}

// Abort asks the launcher to end the job. It waits a little for the answer: a launcher that saw this process exit first
// would report that instead.
func (c *Client) Abort(code int) {
	c.watching.Store(false)
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		why := fmt.Sprintf("rank %d aborted the job with code %d", c.Rank, code)
		// A launcher that cannot be told has nothing left to end.
		_, _ = c.ask("abort", request(commandAbort).item().uint32(uint32(code)).item().string(why).item().size(0))
	}()
	select {
	case <-answered:
	case <-time.After(abortTimeout):
	}
}

// Finalize tells the launcher that this rank may exit, and closes the connection. The other methods go on working.
func (c *Client) Finalize() error {
	c.open.Lock()
	defer c.open.Unlock()
	conn := c.conn
	if conn == nil {
		return nil
	}
	c.conn = nil
	c.watching.Store(false)
	if err := conn.finalize(); err != nil {
		return fmt.Errorf("PMIx finalize: %w", err)
	}
	return nil
}

func nameRequest(command byte) buffer {
	return request(command).item().uint32(uint32(os.Geteuid())).item().size(1)
}

// Publish gives a value to the launcher's name service. Some launchers accept a key twice.
func (c *Client) Publish(key, value string) error {
	_, err := c.ask("publish", nameRequest(commandPublish).info(key, typeString).string(value))
	return err
}

// Lookup returns a published value.
func (c *Client) Lookup(key string) (string, error) {
	reply, err := c.ask("lookup", nameRequest(commandLookup).item().string(key).item().size(0))
	if err != nil {
		return "", err
	}
	if reply.item().size() == 0 {
		return "", cmp.Or[error](reply.err, ErrNotFound)
	}
	reply.number(4) // how many follow
	reply.proc()
	reply.string()
	return string(reply.value(reply.kind(), 0).bytes), reply.err
}

// Unpublish undoes Publish. Some launchers accept a key that is not published.
func (c *Client) Unpublish(key string) error {
	_, err := c.ask("unpublish", nameRequest(commandUnpublish).item().string(key).item().size(0))
	return err
}
