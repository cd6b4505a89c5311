package tcp

import (
	"errors"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/transport/sockets"
)

// A poller says which sockets are ready. Its methods need the engine's lock, but for wait and close.
//
// The sockets are in one epoll set. A second set holds the first, while it is armed, and the alarm. Only the second
// is known to the runtime's poller.
type poller struct {
	sockets, outer, alarm int
	outerFile             *os.File

	links  map[int32]*link
	events [64]unix.EpollEvent
	found  []*link
}

func newPoller() (*poller, error) {
	sockets, err1 := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	outer, err2 := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	alarm, err3 := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC)
	err := errors.Join(err1, err2, err3)
	if err == nil {
		err = errors.Join(
			control(outer, unix.EPOLL_CTL_ADD, sockets, 0),
			control(outer, unix.EPOLL_CTL_ADD, alarm, unix.EPOLLIN|unix.EPOLLET),
			unix.SetNonblock(outer, true))
	}
	if err != nil {
		unix.Close(sockets)
		unix.Close(outer)
		unix.Close(alarm)
		return nil, err
	}
	return &poller{
		sockets: sockets, outer: outer, alarm: alarm,
		outerFile: os.NewFile(uintptr(outer), "tcp bell"), links: map[int32]*link{},
	}, nil
}

// control can fail only when it adds.
func control(set, op, fd int, events uint32) error {
	return unix.EpollCtl(set, op, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

// watch changes what makes a link count as ready, from l.watchedFor to events.
func (p *poller) watch(l *link, events int16) error {
	op := unix.EPOLL_CTL_MOD
	if events == 0 {
		op = unix.EPOLL_CTL_DEL
		delete(p.links, int32(l.socket))
	} else if l.watchedFor == 0 {
		op = unix.EPOLL_CTL_ADD
		p.links[int32(l.socket)] = l
	}
	return control(p.sockets, op, l.socket, uint32(events))
}

func readyEvents(set int, events []unix.EpollEvent) []unix.EpollEvent {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT,
		uintptr(set), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return nil
	}
	return events[:n]
}

func (p *poller) ready() []*link {
	p.found = p.found[:0]
	for _, event := range readyEvents(p.sockets, p.events[:]) {
		p.found = append(p.found, p.links[event.Fd])
	}
	return p.found
}

// arm makes wait return, once, when a socket is ready.
func (p *poller) arm() {
	_ = control(p.outer, unix.EPOLL_CTL_MOD, p.sockets, unix.EPOLLIN|unix.EPOLLONESHOT)
}

func (p *poller) disarm() { _ = control(p.outer, unix.EPOLL_CTL_MOD, p.sockets, 0) }

// setAlarm makes wait return after d, or with zero takes that back. The runtime's timers would take a millisecond.
func (p *poller) setAlarm(d time.Duration) {
	when := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(p.alarm), 0, uintptr(unsafe.Pointer(&when)), 0, 0, 0)
}

// wait blocks until a socket is ready, which it reports as rang, or the alarm goes off, or the poller is closed.
func (p *poller) wait() (rang, open bool) {
	err := sockets.WhenReadable(p.outerFile, func(outer int) error {
		var room [2]unix.EpollEvent
		events := readyEvents(outer, room[:])
		if len(events) == 0 {
			return unix.EAGAIN
		}
		rang = len(events) > 1 || int(events[0].Fd) == p.sockets
		return nil
	})
	return rang, err == nil
}

func (p *poller) close() {
	p.outerFile.Close()
	unix.Close(p.sockets)
	unix.Close(p.alarm)
}
