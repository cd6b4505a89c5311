//go:build cgo && linux

package main

import (
	"cmp"
	"errors"
	"io"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/dynamic"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/raw"
)

// parent is nil unless the process was spawned.
var parent atomic.Pointer[Comm]

func CommGetParent() Handle {
	if m := parent.Load(); m != nil && m.Held() {
		return m.handle
	}
	return MPI_COMM_NULL
}

func CommDisconnect(c *Call, h *Handle) error { return c.freeComm(h, (*comm.Comm).Disconnect) }

func CommSpawn(c *Call, command Address, argv Address, maxProcs int, hints Handle, root int, on *comm.Comm, made *Handle, codes Ints) error {
	return c.spawn("Spawn", root, on, made, codes, func() []dynamic.Command {
		return []dynamic.Command{{Program: c.text(int(command), "command"), Args: textsAt(argv), MaxProcs: maxProcs, Info: c.hints(hints)}}
	})
}

func CommSpawnMultiple(c *Call, count int, commands, argvs Address, maxProcs Ints, hints Address, root int, on *comm.Comm, made *Handle, codes Ints) error {
	return c.spawn("SpawnMultiple", root, on, made, codes, func() (all []dynamic.Command) {
		programs, counts := array[int](c, int(commands), count, "array_of_commands"), c.ints(maxProcs, count)
		infos := array[Handle](c, int(hints), count, "array_of_info")
		for i := 0; i < count && c.refusal == nil; i++ {
			all = append(all, dynamic.Command{Program: c.text(programs[i], "a command"), MaxProcs: counts[i], Info: c.hints(infos[i])})
			if argvs.real() {
				all[i].Args = textsAt(array[Address](c, int(argvs), count, "array_of_argv")[i])
			}
		}
		return all
	})
}

// spawn reads the commands only at the root, where a bad one fails the call of every rank.
func (c *Call) spawn(op string, root int, on *comm.Comm, made *Handle, codes Ints, read func() []dynamic.Command) error {
	var commands []dynamic.Command
	if on.Rank() == root {
		commands = read()
	}
	children, results, err := dynamic.Spawn(on, op, root, commands, c.refusal)
	*made = c.adopt(children)
	if codes.base.real() {
		next := 0
		for _, h := range results {
			for i := range h.Asked {
				codes.put(next+i, raw.Bit[int](i >= h.Started)*MPI_ERR_SPAWN)
			}
			next += h.Asked
		}
	}
	return err
}

func CommAccept(c *Call, port Address, hints Handle, root int, on *comm.Comm) (*comm.Comm, error) {
	return c.connect(dynamic.Accept, port, hints, root, on)
}

func CommConnect(c *Call, port Address, hints Handle, root int, on *comm.Comm) (*comm.Comm, error) {
	return c.connect(dynamic.Connect, port, hints, root, on)
}

// connect reads the port and the hints only at the root.
func (c *Call) connect(how func(*comm.Comm, string, info.Info, int) (*comm.Comm, error), port Address, h Handle, root int, on *comm.Comm) (*comm.Comm, error) {
	if on.Rank() != root {
		return how(on, "", nil, root)
	}
	hints := c.hints(h)
	if c.refusal != nil {
		port = 0 // The other ranks must fail too.
	}
	made, err := how(on, textAt(port), hints, root)
	return made, cmp.Or(c.refusal, err)
}

// anySession serves the calls that name no session. Ports and names belong to the process.
func anySession() *comm.Session { return anyComm().Session() }

func OpenPort(hints info.Info) (string, error) { return dynamic.OpenPort(anySession(), hints) }
func ClosePort(port string) error              { return dynamic.ClosePort(anySession(), port) }

func PublishName(service string, hints info.Info, port string) error {
	return dynamic.PublishName(anySession(), service, hints, port)
}

func LookupName(service string, hints info.Info) (string, error) {
	return dynamic.LookupName(anySession(), service, hints)
}

func UnpublishName(service string, hints info.Info, port string) error {
	return dynamic.UnpublishName(anySession(), service, hints, port)
}

func CommJoin(fd int) (*comm.Comm, error) {
	if phase.Load() != initialized {
		return nil, errclass.New(errclass.Other, "MPI_Comm_join needs MPI_Init")
	}
	if kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); err != nil || kind != unix.SOCK_STREAM {
		return nil, errclass.New(errclass.Arg, "descriptor %d is not a stream socket", fd)
	}
	return dynamic.Join(world.session, socket(fd))
}

// A socket is one of the program's, whose flags are left as they are.
type socket int

func (s socket) Read(p []byte) (int, error) {
	n, err := s.whenReady(unix.POLLIN, func() (int, error) { return unix.Read(int(s), p) })
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (s socket) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = s.whenReady(unix.POLLOUT, func() (int, error) { return unix.SendmsgN(int(s), p[written:], nil, nil, unix.MSG_NOSIGNAL) })
		written += n
	}
	return written, err
}

func (s socket) whenReady(event int16, call func() (int, error)) (int, error) {
	for {
		n, err := call()
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			return max(n, 0), err
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s), Events: event}}, -1) // The call reports what is wrong.
	}
}
