package pmi

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

const (
	// Slurm takes a request in one read of 1024 bytes, which must also hold the longest job name and key.
	maxChunk = 640
	// countRoom is kept free in keys and values for a chunk's number and its separator.
	countRoom = 10
	chunkMark = "~"
)

// A Client is a rank's connection to its launcher. It is safe for concurrent use; requests take turns.
type Client struct {
	rank, size, appNum, universeSize int
	jobName                          string
	keyLimit, chunkSize              int

	conn    io.ReadWriteCloser
	turn    sync.Mutex // held from a request to its reply
	replies *bufio.Reader
}

// Connect greets the launcher on the descriptor in PMI_FD, and keeps that from the programs that the rank starts.
// It returns nil and no error for a process that is on its own, and an error under a launcher that has no PMI_FD.
func Connect(getenv func(string) string) (*Client, error) {
	if getenv("PMI_FD") == "" {
		return nil, checkAlone(getenv)
	}
	var fd, rank, size int
	for _, v := range []struct {
		name  string
		value *int
	}{{"PMI_FD", &fd}, {"PMI_RANK", &rank}, {"PMI_SIZE", &size}} {
		n, err := strconv.ParseUint(getenv(v.name), 10, 31)
		if err != nil {
			return nil, fmt.Errorf("the launcher set %s=%q: want a number", v.name, getenv(v.name))
		}
		*v.value = int(n)
	}
	if rank >= size {
		return nil, fmt.Errorf("the launcher set PMI_RANK=%d, which is not below PMI_SIZE=%d", rank, size)
	}
	if !isSocket(fd) {
		return nil, fmt.Errorf("PMI_FD=%d is not an open socket: a wrapper must pass it on, "+
			"and a program that is not a rank must run without PMI_FD", fd)
	}
	syscall.CloseOnExec(fd)
	return greet(os.NewFile(uintptr(fd), "PMI_FD"), rank, size)
}

func isSocket(fd int) bool {
	var info syscall.Stat_t
	return syscall.Fstat(fd, &info) == nil && info.Mode&syscall.S_IFMT == syscall.S_IFSOCK
}

func greet(conn io.ReadWriteCloser, rank, size int) (*Client, error) {
	c := &Client{rank: rank, size: size, conn: conn, replies: newReader(conn)}
	facts := map[string]message{}
	for _, step := range []struct{ request, reply string }{
		{"init pmi_version=1 pmi_subversion=1", "response_to_init"}, // Slurm matches this line letter by letter.
		{"get_maxes", "maxes"},
		{"get_my_kvsname", "my_kvsname"},
		{"get_appnum", "appnum"},
		{"get_universe_size", "universe_size"},
	} {
		reply, err := c.call(step.request, step.reply)
		if err != nil {
			conn.Close()
			return nil, err
		}
		facts[step.reply] = reply
	}
	c.jobName = facts["my_kvsname"]["kvsname"]
	c.appNum = facts["appnum"].number("appnum", -1)
	c.universeSize = facts["universe_size"].number("size", -1)
	c.keyLimit = min(facts["maxes"].number("keylen_max", maxKey), maxKey) - 1 - countRoom
	c.chunkSize = min(facts["maxes"].number("vallen_max", maxValue)-1-countRoom, maxChunk)
	if c.jobName == "" || len(c.jobName) >= maxJobName || c.keyLimit < 1 || c.chunkSize < 1 {
		conn.Close()
		return nil, fmt.Errorf("PMI init: the launcher's job name %q or its limits %v are unusable",
			c.jobName, facts["maxes"])
	}
	return c, nil
}

// Rank returns this process's rank in its job.
func (c *Client) Rank() int { return c.rank }

// Size returns the number of ranks in the job.
func (c *Client) Size() int { return c.size }

// AppNum returns which of the job's programs this rank runs, or -1 if the launcher does not say.
func (c *Client) AppNum() int { return c.appNum }

// UniverseSize returns how many ranks could usefully run, or -1 if the launcher does not say.
func (c *Client) UniverseSize() int { return c.universeSize }

// Put publishes value, which every rank can Get after the next Barrier. A job puts each key once. A key has at
// most 53 printable ASCII characters, without a space or any of =;\{|}~.
func (c *Client) Put(key string, value []byte) error {
	if err := c.checkKey(key); err != nil {
		return err
	}
	// The first chunk starts with the number of chunks, so a short value costs one request.
	text := base64.RawURLEncoding.EncodeToString(value)
	count := max(1, (len(text)+c.chunkSize-1)/c.chunkSize)
	for i := range count {
		chunk := text[i*c.chunkSize : min((i+1)*c.chunkSize, len(text))]
		if i == 0 {
			chunk = strconv.Itoa(count) + chunkMark + chunk
		}
		if _, err := c.call("put "+c.address(key, i)+" value="+chunk, "put_result"); err != nil {
			return fmt.Errorf("key %s: %w", key, err)
		}
	}
	return nil
}

// Get returns the value that some rank Put before the last Barrier.
func (c *Client) Get(key string) ([]byte, error) {
	if err := c.checkKey(key); err != nil {
		return nil, err
	}
	var text strings.Builder
	for i, count := 0, 1; i < count; i++ {
		reply, err := c.call("get "+c.address(key, i), "get_result")
		if err != nil {
			return nil, fmt.Errorf("key %s: %w", key, err)
		}
		chunk := reply["value"]
		if i == 0 {
			var header string
			header, chunk, _ = strings.Cut(chunk, chunkMark)
			if count, err = strconv.Atoi(header); err != nil {
				return nil, fmt.Errorf("key %s: PMI get: the value was not put by Muster", key)
			}
		}
		text.WriteString(chunk)
	}
	value, err := base64.RawURLEncoding.DecodeString(text.String())
	if err != nil {
		return nil, fmt.Errorf("key %s: PMI get: %w", key, err)
	}
	return value, nil
}

func (c *Client) checkKey(key string) error {
	unsafe := func(r rune) bool { return r <= ' ' || r > 'z' || strings.ContainsRune(`=;\`, r) }
	if key == "" || len(key) > c.keyLimit || strings.ContainsFunc(key, unsafe) {
		return fmt.Errorf("PMI key %q: want 1 to %d letters, digits and plain punctuation", key, c.keyLimit)
	}
	return nil
}

func (c *Client) address(key string, chunk int) string {
	if chunk > 0 {
		key += chunkMark + strconv.Itoa(chunk)
	}
	return "kvsname=" + c.jobName + " key=" + key
}

// Barrier returns once every rank of the job has called it.
func (c *Client) Barrier() error {
	_, err := c.call("barrier_in", "barrier_out")
	return err
}

// Abort asks the launcher to end the job with an exit code, and returns at once: the caller exits next. It does
// not wait for its turn, so it works while another goroutine is blocked in Barrier.
func (c *Client) Abort(code int) {
	_ = c.send("abort exitcode=" + strconv.Itoa(code)) // A launcher that cannot be told has nothing left to end.
}

// Finalize tells the launcher that this rank may exit, and closes the connection.
func (c *Client) Finalize() error {
	return errors.Join(c.Suspend(), c.conn.Close())
}

// Suspend is Finalize, but keeps the connection for Resume.
func (c *Client) Suspend() error {
	_, err := c.call("finalize", "finalize_ack")
	return err
}

// Resume tells the launcher that this rank must not exit after all. Only Muster's mpirun knows the request.
func (c *Client) Resume() error {
	_, err := c.call("muster_resume", "muster_resumed")
	return err
}

// send writes a request in one piece, as Slurm requires.
func (c *Client) send(request string) error {
	_, err := io.WriteString(c.conn, "cmd="+request+"\n")
	return err
}

// A refusal has the launcher's reason, if it gives one, as a single word.
type refusal struct{ reason, code string }

func (r refusal) Error() string { return "the launcher refused: " + cmp.Or(r.reason, "rc="+r.code) }

func (c *Client) call(request, wantReply string) (message, error) {
	c.turn.Lock()
	defer c.turn.Unlock()
	var reply message
	err := c.send(request)
	if err == nil {
		reply, err = readMessage(c.replies)
	}
	switch {
	case errors.Is(err, io.EOF):
		err = errors.New("the launcher closed the connection")
	case err != nil:
	case reply["cmd"] != wantReply:
		err = fmt.Errorf("the launcher answered %q, not %s", reply["cmd"], wantReply)
	case reply.number("rc", 0) != 0, reply["info"] == "fail": // The second is Slurm's way to refuse a name.
		err = refusal{reply["msg"], reply["rc"]}
	default:
		return reply, nil
	}
	command, _, _ := strings.Cut(request, " ")
	return nil, fmt.Errorf("PMI %s: %w", command, err)
}
