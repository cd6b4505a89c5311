//go:build !linux

package tcp

import (
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A poller says which sockets are ready. Its methods need the engine's lock, but for wait and close.
//
// Here wait blocks a thread in poll(2), and a byte in a pipe makes it look at the state again.
type poller struct {
	links        []*link
	found        []*link
	alarm        *time.Timer
	nudges, poke *os.File

	mu                   sync.Mutex // for what follows
	fds                  []unix.PollFd
	armed, alarmed, shut bool
}

func newPoller() (*poller, error) {
	nudges, poke, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &poller{nudges: nudges, poke: poke}
	p.alarm = time.AfterFunc(time.Hour, func() { p.change(func() { p.alarmed = true }) })
	p.alarm.Stop()
	return p, nil
}

func (p *poller) change(edit func()) {
	p.mu.Lock()
	edit()
	p.mu.Unlock()
	_, _ = p.poke.Write([]byte{0}) // It fails only once the poller is closed.
}

// watch changes what makes a link count as ready, from l.watchedFor to events.
func (p *poller) watch(l *link, events int16) error {
	p.change(func() {
		if i := slices.Index(p.links, l); i >= 0 {
			p.links, p.fds = slices.Delete(p.links, i, i+1), slices.Delete(p.fds, i, i+1)
		}
		if events != 0 {
			p.links, p.fds = append(p.links, l), append(p.fds, unix.PollFd{Fd: int32(l.socket), Events: events})
		}
	})
	return nil
}

func (p *poller) ready() []*link {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.found = p.found[:0]
	if n, _ := unix.Poll(p.fds, 0); n > 0 {
		for i, fd := range p.fds {
			if fd.Revents != 0 {
				p.found = append(p.found, p.links[i])
			}
		}
	}
	return p.found
}

// arm makes wait return, once, when a socket is ready.
func (p *poller) arm()    { p.change(func() { p.armed = true }) }
func (p *poller) disarm() { p.change(func() { p.armed = false }) }

// setAlarm makes wait return after d, or with zero takes that back.
func (p *poller) setAlarm(d time.Duration) {
	if d == 0 {
		p.alarm.Stop()
	} else {
		p.alarm.Reset(d)
	}
}

// wait blocks until a socket is ready, which it reports as rang, or the alarm goes off, or the poller is closed.
func (p *poller) wait() (rang, open bool) {
	var nudges [512]byte
	for {
		fds := []unix.PollFd{{Fd: int32(p.nudges.Fd()), Events: unix.POLLIN}}
		p.mu.Lock()
		alarmed, shut := p.alarmed, p.shut
		p.alarmed, p.armed = false, p.armed && !rang
		if p.armed {
			fds = append(fds, p.fds...)
		}
		p.mu.Unlock()
		if shut {
			p.nudges.Close()
			return false, false
		}
		if rang || alarmed {
			return rang, true
		}
		if n, _ := unix.Poll(fds, -1); fds[0].Revents != 0 {
			_, _ = p.nudges.Read(nudges[:])
		} else {
			rang = n > 0
		}
	}
}

func (p *poller) close() {
	p.alarm.Stop()
	p.change(func() { p.shut = true })
	p.poke.Close()
}
