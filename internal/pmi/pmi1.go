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

// A pmi1 is a client of PMI-1.
type pmi1 struct {
	rank, size          int
	jobName             string
	keyLimit, chunkSize int

	conn    io.ReadWriteCloser
	replies *bufio.Reader
	reading chan struct{} // is full while a caller reads the replies
	// A spawn takes long, and the rank must be able to fetch its peers' addresses meanwhile.
	spawns, others lane
}

// A lane is a kind of requests that take turns.
type lane struct {
	turn  sync.Mutex   // held from a request to its reply
	reply chan message // gets it if the other lane's caller has read it
}

func (c *pmi1) laneOf(reply string) *lane {
	if reply == "muster_spawned" {
		return &c.spawns
	}
	return &c.others
}

// connectPMI1 greets the launcher on the descriptor in PMI_FD, and keeps that from the programs that the rank starts.
func connectPMI1(getenv func(string) string) (*Client, error) {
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
	return Greet(os.NewFile(uintptr(fd), "PMI_FD"), rank, size)
}

func isSocket(fd int) bool {
	var info syscall.Stat_t
	return syscall.Fstat(fd, &info) == nil && info.Mode&syscall.S_IFMT == syscall.S_IFSOCK
}

// Greet starts PMI-1 on a connection to a launcher.
func Greet(conn io.ReadWriteCloser, rank, size int) (*Client, error) {
	c := &pmi1{rank: rank, size: size, conn: conn, replies: newReader(conn), reading: make(chan struct{}, 1)}
	c.spawns.reply, c.others.reply = make(chan message, 1), make(chan message, 1)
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
	c.keyLimit = min(facts["maxes"].number("keylen_max", maxKey), maxKey) - 1 - countRoom
	c.chunkSize = min(facts["maxes"].number("vallen_max", maxValue)-1-countRoom, maxChunk)
	if c.jobName == "" || len(c.jobName) >= maxJobName || c.keyLimit < 1 || c.chunkSize < 1 {
		conn.Close()
		return nil, fmt.Errorf("PMI init: the launcher's job name %q or its limits %v are unusable",
			c.jobName, facts["maxes"])
	}
	client := &Client{rank: rank, size: size, pmi1: c}
	client.appNum, client.universeSize = facts["appnum"].number("appnum", -1), facts["universe_size"].number("size", -1)
	return client.speak(c), nil
}

func (c *pmi1) Put(key string, value []byte) error {
	key = ownedKey(c.rank, key)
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

func (c *pmi1) Get(owner int, key string) ([]byte, error) {
	key = ownedKey(owner, key)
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

// ownedKey keeps the ranks' keys apart, since PMI-1 has one set of keys for the job.
func ownedKey(owner int, key string) string { return key + "-" + strconv.Itoa(owner) }

func (c *pmi1) Layout() []int {
	reply, _ := c.call("get "+c.address("PMI_process_mapping", 0), "get_result") // A launcher need not have it.
	return ParseMapping(reply["value"], c.size)
}

func (c *pmi1) checkKey(key string) error {
	unsafe := func(r rune) bool { return r <= ' ' || r > 'z' || strings.ContainsRune(`=;\`, r) }
	if key == "" || len(key) > c.keyLimit || strings.ContainsFunc(key, unsafe) {
		return fmt.Errorf("PMI key %q: want 1 to %d letters, digits and plain punctuation", key, c.keyLimit)
	}
	return nil
}

func (c *pmi1) address(key string, chunk int) string {
	if chunk > 0 {
		key += chunkMark + strconv.Itoa(chunk)
	}
	return "kvsname=" + c.jobName + " key=" + key
}

func (c *pmi1) Barrier() error {
	_, err := c.call("barrier_in", "barrier_out")
	return err
}

// Abort does not wait for its turn.
func (c *pmi1) Abort(code int) {
	_ = c.send("abort exitcode=" + strconv.Itoa(code)) // A launcher that cannot be told has nothing left to end.
}

func (c *pmi1) Finalize() error {
	return errors.Join(c.finalize(), c.conn.Close())
}

func (c *pmi1) finalize() error {
	_, err := c.call("finalize", "finalize_ack")
	return err
}

// send writes a request in one piece, as Slurm requires.
func (c *pmi1) send(request string) error {
	_, err := io.WriteString(c.conn, "cmd="+request+"\n")
	return err
}

// A refusal has the launcher's reason, if it gives one, as a single word.
type refusal struct{ reason, code string }

func (r refusal) Error() string { return "the launcher refused: " + cmp.Or(r.reason, "rc="+r.code) }

func (c *pmi1) call(request, wantReply string) (message, error) {
	own := c.laneOf(wantReply)
	own.turn.Lock()
	defer own.turn.Unlock()
	var reply message
	err := c.send(request)
	if err == nil {
		reply, err = c.receive(own)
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

func (c *pmi1) receive(own *lane) (message, error) {
	select {
	case reply := <-own.reply:
		return reply, nil
	case c.reading <- struct{}{}:
		defer func() { <-c.reading }()
	}
	for len(own.reply) == 0 {
		reply, err := readMessage(c.replies)
		if err != nil {
			return nil, err
		}
		select {
		case c.laneOf(reply["cmd"]).reply <- reply:
		default: // Nobody has asked for it.
		}
	}
	return <-own.reply, nil
}
