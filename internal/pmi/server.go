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
	waiting map[*connection]bool // the ranks and relays in the barrier
	entered int                  // ranks, with those behind the relays
}

// NewServer returns the server of a job with a new random name. hostOf has the number of each rank's host.
func NewServer(hostOf []int, universeSize int) *Server {
	s := newServer(Job{strings.ToLower(rand.Text()[:12]), len(hostOf), universeSize})
	if mapping := FormatMapping(hostOf); len(mapping) < maxValue { // Without it, clients work it out themselves.
		s.values["PMI_process_mapping"] = mapping
	}
	return s
}

func newServer(job Job) *Server {
	return &Server{
		jobName: job.Name, size: job.Size, universeSize: job.Universe,
		Names: &Names{}, values: map[string]string{}, waiting: map[*connection]bool{},
	}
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
		waiting, _ := c.enterBarrier(c, 1)
		release(waiting)
	case "muster_relayed":
		const most = 1 << 20 // A rank can send this too, and must not keep the server busy for ever.
		for range min(request.number("barriers", 0), most) {
			c.observer.Barrier()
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

// keyPrefix starts every key that Muster puts.
const keyPrefix = "muster-"

// noteLibrary knows Muster by its keys, of which every rank of every release puts at least one. MPICH uses keys too,
// except in a job of one rank.
func (c *connection) noteLibrary(request message) {
	key := request["key"]
	c.isMuster = c.isMuster || strings.HasPrefix(key, keyPrefix)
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
	c.store(key, value)
	return "rc=0"
}

func (s *Server) store(key, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values[strings.Clone(key)] = strings.Clone(value)
}

// The results of a get. The value follows the first.
const found, notFound = "rc=0 value=", "rc=-1 msg=key_not_found"

func (s *Server) get(key string) (result string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if value, ok := s.values[key]; ok {
		return found + value
	}
	return notFound
}

// enterBarrier returns whom to release once all ranks have entered. It never blocks, since a waiting rank may still
// send an abort.
func (s *Server) enterBarrier(c *connection, ranks int) (released map[*connection]bool, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first = s.entered == 0
	if !s.waiting[c] {
		s.waiting[c], s.entered = true, s.entered+ranks
	}
	if s.entered == s.size {
		released, s.waiting, s.entered = s.waiting, map[*connection]bool{}, 0
	}
	return released, first
}

func release(waiting map[*connection]bool) {
	for c := range waiting {
		c.reply("barrier_out rc=0")
	}
}
