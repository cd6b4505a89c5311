package pmi

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
)

// An Observer hears what a rank tells the server, before the rank gets its reply.
type Observer interface {
	Init()
	Barrier()
	Finalize()
	// Resume undoes Finalize: the process has opened another session.
	Resume()
	Abort(code int)
}

// A LibraryObserver also hears, perhaps more than once, that the rank's MPI library is not Muster.
type LibraryObserver interface{ OtherLibrary() }

// A Server holds the published values and the barrier of one job.
type Server struct {
	// Names may be replaced before Serve is called, to share it with other jobs.
	Names *Names

	jobName            string
	size, universeSize int

	mu      sync.Mutex
	values  map[string]string
	waiting map[*connection]bool // the ranks in the barrier
}

// NewServer returns the server of a job with a new random name. hostOf has the number of each rank's host.
func NewServer(hostOf []int, universeSize int) *Server {
	s := &Server{
		jobName: strings.ToLower(rand.Text()[:12]), size: len(hostOf), universeSize: universeSize,
		Names: &Names{}, values: map[string]string{}, waiting: map[*connection]bool{},
	}
	if mapping := processMapping(hostOf); len(mapping) < maxValue { // Without it, clients work it out themselves.
		s.values["PMI_process_mapping"] = mapping
	}
	return s
}

// processMapping lists blocks of (first host, hosts, ranks on each).
func processMapping(hostOf []int) string {
	type block struct{ first, hosts, ranks int }
	var blocks []block
	for len(hostOf) > 0 {
		host, run := hostOf[0], 1
		for run < len(hostOf) && hostOf[run] == host {
			run++
		}
		hostOf = hostOf[run:]
		if last := len(blocks) - 1; last >= 0 && blocks[last] == (block{host - blocks[last].hosts, blocks[last].hosts, run}) {
			blocks[last].hosts++
		} else {
			blocks = append(blocks, block{host, 1, run})
		}
	}
	mapping := []byte("(vector")
	for _, b := range blocks {
		mapping = fmt.Appendf(mapping, ",(%d,%d,%d)", b.first, b.hosts, b.ranks)
	}
	return string(mapping) + ")"
}

type connection struct {
	*Server
	io.Writer
	requests *bufio.Reader
	observer Observer
	appNum   int
	stored   int
	isMuster bool
	spawn    []byte // the pieces so far of a request
}

// Serve answers one rank until its connection ends. It returns an error only if the rank breaks the protocol.
// A rank may start again after finalize, as a script that runs two programs does.
func (s *Server) Serve(conn io.ReadWriter, appNum int, observer Observer) error {
	c := &connection{Server: s, Writer: conn, requests: newReader(conn), observer: observer, appNum: appNum}
	for {
		request, err := readMessage(c.requests)
		if errors.Is(err, errLongLine) {
			return err
		}
		if err != nil {
			return nil // The exit status decides how the rank ended.
		}
		if err := c.answer(request); err != nil {
			return err
		}
	}
}

func (c *connection) answer(request message) error {
	c.noteLibrary(request)
	switch command := request["cmd"]; command {
	case "init":
		if request["pmi_version"] != "1" {
			c.reply("response_to_init rc=-1 pmi_version=1 pmi_subversion=1")
			break
		}
		c.observer.Init()
		c.reply("response_to_init rc=0 pmi_version=1 pmi_subversion=1")
	case "get_maxes":
		c.reply("maxes rc=0 kvsname_max=%d keylen_max=%d vallen_max=%d", maxJobName, maxKey, maxValue)
	case "get_my_kvsname":
		c.reply("my_kvsname rc=0 kvsname=%s", c.jobName)
	case "get_appnum":
		c.reply("appnum rc=0 appnum=%d", c.appNum)
	case "get_universe_size":
		c.reply("universe_size rc=0 size=%d", c.universeSize)
	case "put":
		c.reply("put_result %s", c.put(request["key"], request["value"]))
	case "get":
		c.reply("get_result %s", c.get(request["key"]))
	case "barrier_in":
		c.observer.Barrier()
		for waiter := range c.enterBarrier() {
			waiter.reply("barrier_out rc=0")
		}
	case "finalize":
		c.observer.Finalize()
		c.reply("finalize_ack rc=0")
	case "muster_resume":
		c.observer.Resume()
		c.reply("muster_resumed rc=0")
	case "abort":
		c.observer.Abort(request.number("exitcode", 1))
	case "publish_name", "unpublish_name", "lookup_name":
		c.answerAboutName(request)
	case "muster_spawn_piece", "muster_spawn", "muster_await":
		return c.answerAboutSpawn(request)
	default:
		return fmt.Errorf("unsupported command %.40q", command+request["mcmd"])
	}
	return nil
}

// noteLibrary knows Muster by its keys, of which every rank of every release puts at least one. MPICH uses keys too,
// except in a job of one rank.
func (c *connection) noteLibrary(request message) {
	key := request["key"]
	c.isMuster = c.isMuster || strings.HasPrefix(key, "muster-")
	if observer, ok := c.observer.(LibraryObserver); ok && !c.isMuster && (key != "" || request["cmd"] == "finalize" && c.size == 1) {
		observer.OtherLibrary()
	}
}

// reply ignores errors: a rank that has gone may still have an abort waiting to be read.
func (c *connection) reply(format string, args ...any) {
	_, _ = fmt.Fprintf(c, "cmd="+format+"\n", args...)
}

func (c *connection) put(key, value string) (result string) {
	if key == "" || len(key) >= maxKey || len(value) >= maxValue {
		return "rc=-1 msg=bad_key_or_value_length"
	}
	const overhead = 64 // of a map entry, so that tiny values cannot take unbounded memory
	c.stored += len(key) + len(value) + overhead
	if c.stored > maxStored {
		return fmt.Sprintf("rc=-1 msg=more_than_%d_MiB_from_one_rank", maxStored>>20)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values[strings.Clone(key)] = strings.Clone(value)
	return "rc=0"
}

func (c *connection) get(key string) (result string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if value, ok := c.values[key]; ok {
		return "rc=0 value=" + value
	}
	return "rc=-1 msg=key_not_found"
}

// enterBarrier returns the ranks to release. It never blocks, since a waiting rank may still send an abort.
func (c *connection) enterBarrier() (released map[*connection]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting[c] = true
	if len(c.waiting) == c.size {
		released, c.waiting = c.waiting, map[*connection]bool{}
	}
	return released
}
