package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
)

// A Job is what a Relay must know of its Server.
type Job struct {
	Name           string
	Size, Universe int
}

// Job describes the server's job.
func (s *Server) Job() Job { return Job{s.jobName, s.size, s.universeSize} }

// A Relay serves the ranks of one host for a Server on another. It enters a barrier once for all of them, with what
// they have put, and fetches a value once for all of them. It passes on the requests that only the server can answer.
type Relay struct {
	host *Server // has the host's barrier, and the values that were put since the last one

	server   io.Writer
	sending  sync.Mutex    // keeps awaited in the order of the requests
	awaited  chan *fetched // has room for one from each rank
	entering sync.Mutex    // held from entering the server's barrier to leaving it
	released chan struct{}
	gone     chan struct{} // closed when the connection to the server has ended

	mu    sync.Mutex
	cache map[string]*fetched // since the last barrier, after which any value may be new
}

type fetched struct {
	result string
	done   chan struct{}
}

// NewRelay returns the relay for so many ranks of a job. The other end of conn is for [Server.ServeRelay].
func NewRelay(conn io.ReadWriter, job Job, ranks int) *Relay {
	r := &Relay{
		host: newServer(Job{job.Name, ranks, job.Universe}), server: conn, cache: map[string]*fetched{},
		awaited: make(chan *fetched, ranks), released: make(chan struct{}, 1), gone: make(chan struct{}),
	}
	go r.readReplies(newReader(conn))
	return r
}

func (r *Relay) readReplies(replies *bufio.Reader) {
	defer close(r.gone)
	for {
		line, err := replies.ReadString('\n')
		if err != nil {
			return
		}
		if result, ok := strings.CutPrefix(line, "cmd=get_result "); ok {
			f := <-r.awaited
			f.result = strings.TrimSpace(result)
			close(f.done)
		} else {
			r.released <- struct{}{}
		}
	}
}

// Serve answers one rank until its connection ends. What it writes to server is for [Server.Serve], whose replies the
// caller copies to the rank, each in one write.
func (r *Relay) Serve(rank io.ReadWriter, server io.Writer, appNum int) {
	c := &relayed{connection: connection{Server: r.host, Writer: rank, appNum: appNum}, server: server}
	defer c.report("")
	for requests := newReader(rank); ; {
		line, err := requests.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) { // The server is the one to refuse it.
			_, _ = server.Write(line)
			_, _ = io.Copy(server, requests)
		}
		if err != nil {
			return
		}
		request := parseMessage(line)
		c.reportLibrary(request["key"])
		switch request["cmd"] {
		case "get_maxes", "get_my_kvsname", "get_appnum", "get_universe_size", "put":
			_ = c.answer(request) // These cannot break the protocol.
		case "get":
			c.reply("get_result %s", r.get(request["key"]))
		case "barrier_in":
			r.enterBarrier(c)
		default:
			c.report("")
			_, _ = server.Write(line)
		}
	}
}

// A relayed is a rank's connection to a relay.
type relayed struct {
	connection
	server     io.Writer
	unreported int // barriers
	usedKeys   bool
}

// report tells the rank's Observer of the requests that were answered here.
func (c *relayed) report(key string) {
	if c.unreported > 0 || key != "" {
		_, _ = fmt.Fprintf(c.server, "cmd=muster_relayed barriers=%d key=%.*s\n", c.unreported, maxKey, key)
		c.unreported = 0
	}
}

// reportLibrary passes on the keys by which noteLibrary decides.
func (c *relayed) reportLibrary(key string) {
	if ours := strings.HasPrefix(key, keyPrefix); key != "" && !c.isMuster && (ours || !c.usedKeys) {
		c.usedKeys, c.isMuster = true, ours
		c.report(key)
	}
}

func (r *Relay) get(key string) (result string) {
	if result := r.host.get(key); result != notFound || len(key) >= maxKey {
		return result
	}
	r.mu.Lock()
	f, known := r.cache[key]
	if !known {
		f = &fetched{done: make(chan struct{})}
		r.cache[strings.Clone(key)] = f
	}
	r.mu.Unlock()
	if !known {
		r.request(key, f)
	}
	select {
	case <-f.done:
	case <-r.gone:
		return "rc=-1 msg=mpirun_is_gone"
	}
	if f.result == notFound { // Otherwise a rank could fill this process with keys that nobody has put.
		r.mu.Lock()
		delete(r.cache, key)
		r.mu.Unlock()
	}
	return f.result
}

func (r *Relay) request(key string, f *fetched) {
	r.sending.Lock()
	defer r.sending.Unlock()
	select {
	case r.awaited <- f:
		_, _ = io.WriteString(r.server, "cmd=get key="+key+"\n")
	case <-r.gone:
	}
}

// enterBarrier reports only the host's first rank at once. With that and the count of each rank that has ended, mpirun
// can tell that some wait for one that will never come.
func (r *Relay) enterBarrier(c *relayed) {
	c.unreported++
	waiting, first := r.host.enterBarrier(&c.connection, 1)
	if first {
		c.report("")
	}
	if waiting != nil {
		go r.passBarrier(waiting) // The rank may still send an abort.
	}
}

func (r *Relay) passBarrier(waiting map[*connection]bool) {
	r.entering.Lock()
	defer r.entering.Unlock()
	var request []byte
	cache, done := map[string]*fetched{}, make(chan struct{})
	close(done)
	for key, value := range r.host.takeValues() {
		request = fmt.Appendf(request, "cmd=put key=%s value=%s\n", key, value)
		cache[key] = &fetched{found + value, done}
	}
	r.sending.Lock()
	_, _ = r.server.Write(append(request, "cmd=barrier_in\n"...))
	r.sending.Unlock()
	select {
	case <-r.released:
	case <-r.gone:
		return
	}
	r.mu.Lock()
	r.cache = cache
	r.mu.Unlock()
	release(waiting)
}

func (s *Server) takeValues() (values map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	values, s.values = s.values, map[string]string{}
	return values
}

// ServeRelay answers the relay for so many ranks until its connection ends. The relay has checked their requests, and
// wants no reply to a put.
func (s *Server) ServeRelay(conn io.ReadWriter, ranks int) {
	c := &connection{Server: s, Writer: conn}
	for requests := newReader(conn); ; {
		request, err := readMessage(requests)
		if err != nil {
			return
		}
		switch request["cmd"] {
		case "put":
			s.store(request["key"], request["value"])
		case "get":
			c.reply("get_result %s", s.get(request["key"]))
		case "barrier_in":
			waiting, _ := s.enterBarrier(c, ranks)
			release(waiting)
		}
	}
}
