package pmi

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
)

// A tap keeps what is written to a connection.
type tap struct {
	net.Conn
	mu       sync.Mutex
	requests string
}

func (t *tap) Write(p []byte) (int, error) {
	t.mu.Lock()
	t.requests += string(p)
	t.mu.Unlock()
	return t.Conn.Write(p)
}

func (t *tap) count(command string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Count(t.requests, "cmd="+command)
}

func pipe(t *testing.T) (near, far net.Conn) {
	near, far = net.Pipe()
	t.Cleanup(func() { near.Close() })
	return near, far
}

func newHost(t *testing.T, s *Server, ranks int) (*Relay, *tap) {
	near, far := pipe(t)
	go s.ServeRelay(far, ranks)
	toServer := &tap{Conn: near}
	return NewRelay(toServer, s.Job(), ranks), toServer
}

// joinThrough returns a rank behind a relay. Its observer is told "end" when the server is done with it.
func joinThrough(t *testing.T, r *Relay, s *Server, rank int, observer Observer, heard events) *Client {
	t.Helper()
	client, helper := pipe(t)
	passedOn, mpirun := pipe(t)
	go func() {
		r.Serve(helper, passedOn, 7)
		passedOn.Close()
	}()
	go func() { _, _ = io.Copy(helper, passedOn) }()
	go func() { heard <- fmt.Sprint("end ", s.Serve(mpirun, 7, observer)) }()
	c, err := Greet(client, rank, s.size)
	if err != nil || c.AppNum() != 7 || c.UniverseSize() != s.universeSize {
		t.Fatalf("got %+v, %v", c, err)
	}
	return c
}

func (e events) want(t *testing.T, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if got := <-e; got != want {
			t.Fatalf("the server heard %q, not %q", got, want)
		}
	}
}

func TestRelayAsksOnceForItsHostAndForgetsAtEachBarrier(t *testing.T) {
	s := NewServer([]int{0, 1, 1, 1}, 4)
	relay, toServer := newHost(t, s, 3)
	direct, _ := join(t, s, 0)
	clients := []*Client{direct}
	for rank := 1; rank < 4; rank++ {
		heard := make(events, 16)
		clients = append(clients, joinThrough(t, relay, s, rank, heard, heard))
	}
	var ranks sync.WaitGroup
	for rank, c := range clients {
		ranks.Go(func() {
			for round := range byte(2) { // as when a script runs two programs
				err := errors.Join(c.Put("k", []byte{round, byte(rank)}), c.Barrier())
				for peer := range byte(4) {
					if got, err := c.Get(int(peer), "k"); err != nil || string(got) != string([]byte{round, peer}) {
						t.Errorf("in round %d, rank %d got %v from %d: %v", round, rank, got, peer, err)
					}
				}
				if err := errors.Join(err, c.Barrier()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	ranks.Wait()
	if gets, barriers := toServer.count("get"), toServer.count("barrier_in"); gets != 2 || barriers != 4 {
		t.Errorf("the relay sent %d gets and %d barriers", gets, barriers)
	}
	_, err := clients[1].Get(0, "absent")
	wantError(t, err, "key_not_found")
	toServer.Close()
	for range 4 {
		_, err = clients[1].Get(0, "absent")
		wantError(t, err, "mpirun_is_gone")
	}
}

func TestServerHearsOfAHostsFirstRankInABarrierAndOfTheOthersByTheirEnd(t *testing.T) {
	s := NewServer([]int{0, 0, 0}, 3)
	relay, _ := newHost(t, s, 3)
	first, second := make(events, 16), make(events, 16)
	a, b := joinThrough(t, relay, s, 0, first, first), joinThrough(t, relay, s, 1, second, second)
	go func() { _ = a.Barrier() }()
	first.want(t, "init", "barrier")
	if err := errors.Join(b.pmi1.send("barrier_in"), b.pmi1.conn.Close()); err != nil {
		t.Fatal(err)
	}
	second.want(t, "init", "barrier", "end <nil>")
	a.Abort(3)
	first.want(t, "abort 3")
	go func() { _ = a.pmi1.send(strings.Repeat("x", 2*maxLine)) }()
	first.want(t, "end "+errLongLine.Error())
}

type libraryEvents struct{ events }

func (e libraryEvents) OtherLibrary() { e.events <- "other library" }

func TestLibraryIsKnownByItsKeysThroughARelay(t *testing.T) {
	for key, want := range map[string]string{"muster-card": "finalize", "P0-businesscard": "other library"} {
		s, heard := NewServer([]int{0}, 1), make(events, 16)
		relay, _ := newHost(t, s, 1)
		c := joinThrough(t, relay, s, 0, libraryEvents{heard}, heard)
		if err := errors.Join(c.Put(key, nil), c.Finalize()); err != nil {
			t.Fatal(err)
		}
		heard.want(t, "init", want)
	}
}

type slowSpawner struct {
	events
	answers chan func(Spawned, error)
}

func (s slowSpawner) Spawn(_ []Command, answer func(Spawned, error)) { s.answers <- answer }
func (slowSpawner) AwaitsParents(string)                             {}

func TestValuesCanBeFetchedWhileASpawnIsUnderWay(t *testing.T) {
	s, spawner := NewServer([]int{0}, 1), slowSpawner{make(events, 16), make(chan func(Spawned, error), 1)}
	relay, _ := newHost(t, s, 1)
	c := joinThrough(t, relay, s, 0, spawner, spawner.events)
	port := make(chan string)
	go func() {
		spawned, err := c.Spawn([]Command{{Counts: []int{1}}})
		port <- fmt.Sprint(spawned.Port, " ", err)
	}()
	answer := <-spawner.answers
	err := errors.Join(c.Put("k", []byte("v")), c.Barrier())
	if got, getErr := c.Get(0, "k"); err != nil || string(got) != "v" {
		t.Errorf("got %q, %v, %v", got, err, getErr)
	}
	answer(Spawned{Port: "p"}, nil)
	if got := <-port; got != "p <nil>" {
		t.Error(got)
	}
}
