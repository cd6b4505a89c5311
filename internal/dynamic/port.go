package dynamic

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/route"
	"github.com/muster-mpi/muster/internal/transport/tcp"
)

// A port's name is "muster/MACHINE/SECRET/ADDRESS,ADDRESS...". It is one word, and safe in a shell's double quotes.
const portScheme = "muster"

type portName struct {
	machine, secret string
	addresses       []netip.AddrPort
}

func (n portName) String() string {
	addresses := make([]string, len(n.addresses))
	for i, address := range n.addresses {
		addresses[i] = address.String()
	}
	return strings.Join([]string{portScheme, n.machine, n.secret, strings.Join(addresses, ",")}, "/")
}

func parsePortName(text string) (portName, error) {
	if parts := strings.Split(strings.TrimSpace(text), "/"); len(parts) == 4 && parts[0] == portScheme {
		if addresses := route.ParseAddresses(strings.Split(parts[3], ",")); len(addresses) > 0 {
			return portName{parts[1], parts[2], addresses}, nil
		}
	}
	return portName{}, errclass.New(errclass.Port, "%.20q is not the start of a name that OpenPort returned, or the name is cut short", text)
}

// OpenPort returns the name of a new port, which stays open until ClosePort or the end of the process.
func OpenPort(s *comm.Session, hints info.Info) (string, error) {
	const op = "OpenPort"
	m, err := managerFor(s, op, hints)
	if err != nil {
		return "", err
	}
	local, err := hints.Bool("local", false)
	if err != nil {
		return "", s.Wrap(op, err)
	}
	name, err := m.openPort(local)
	return name, s.Wrap(op, err)
}

func (m *Manager) openPort(local bool) (string, error) {
	wanted := param.TCPInterfaces.In(m.rank.Settings)
	addresses, err := tcp.OwnAddresses(wanted, true)
	if !local {
		outer, _ := tcp.OwnAddresses(wanted, false) // A host without a network can still serve itself.
		addresses = append(addresses, outer...)
	}
	if len(addresses) == 0 {
		return "", err
	}
	secret := rand.Text()
	port, err := tcp.OpenPort(addresses, param.TCPPorts.In(m.rank.Settings), []byte(secret), param.TCPTimeout.In(m.rank.Settings))
	if err != nil {
		return "", err
	}
	m.ports.Store(secret, port)
	return portName{host.Identity(), secret, port.Addresses()}.String(), nil
}

// HasOpenPort reports whether another job could still connect.
func (m *Manager) HasOpenPort() bool {
	for range m.ports.Range {
		return true
	}
	return false
}

// ClosePort fails the calls that wait at a port of this process.
func ClosePort(s *comm.Session, name string) error {
	const op = "ClosePort"
	m, err := managerFor(s, op, nil)
	if err != nil {
		return err
	}
	return s.Wrap(op, m.closePort(name))
}

var errNotOurPort = errclass.New(errclass.Port, "the port has been closed, or is another process's")

func (m *Manager) closePort(text string) error {
	name, err := parsePortName(text)
	if err != nil {
		return err
	}
	port, open := m.ports.LoadAndDelete(name.secret)
	if !open {
		return errNotOurPort
	}
	port.(*tcp.Port).Close()
	return nil
}

// Accept waits until another group connects to the root's port.
func Accept(c *comm.Comm, port string, hints info.Info, root int) (*comm.Comm, error) {
	return connectBy(c, "Accept", root, func(m *Manager) (*os.File, error) {
		timeout, err := timeoutIn(hints, 0)
		if err != nil {
			return nil, err
		}
		ctx, stop := c.Faults().UntilErr()
		defer stop()
		return m.accept(ctx, port, timeout)
	})
}

// Connect waits until the group at the port that the root names accepts.
func Connect(c *comm.Comm, port string, hints info.Info, root int) (*comm.Comm, error) {
	return connectBy(c, "Connect", root, func(m *Manager) (*os.File, error) {
		timeout, err := timeoutIn(hints, param.ConnectTimeout.In(m.rank.Settings))
		if err != nil {
			return nil, err
		}
		ctx, stop := c.Faults().UntilErr()
		defer stop()
		return m.connect(ctx, port, timeout)
	})
}

// timeoutIn reads the key "timeout": seconds, or a duration with its unit. Zero is no limit.
func timeoutIn(hints info.Info, otherwise time.Duration) (time.Duration, error) {
	text := hints.Word("timeout")
	if err := hints.Check(); err != nil || text == "" {
		return otherwise, err
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < 0 {
		return 0, errclass.New(errclass.InfoValue, `info key "timeout" must be seconds or a duration such as 500ms, not %q`, hints["timeout"])
	}
	return timeout, nil
}

func within(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, cmp.Or(timeout, math.MaxInt64))
}

func (m *Manager) accept(ctx context.Context, text string, timeout time.Duration) (*os.File, error) {
	name, err := parsePortName(text)
	if err != nil {
		return nil, err
	}
	port, open := m.ports.Load(name.secret)
	if !open {
		return nil, errNotOurPort
	}
	ctx, stop := within(ctx, timeout)
	defer stop()
	conn, err := port.(*tcp.Port).Take(ctx)
	return conn, portFailure(err, "nobody connected", timeout)
}

func (m *Manager) connect(ctx context.Context, text string, timeout time.Duration) (*os.File, error) {
	name, err := parsePortName(text)
	if err != nil {
		return nil, err
	}
	near := name.machine == host.Identity()
	addresses := slices.DeleteFunc(name.addresses, func(a netip.AddrPort) bool { return a.Addr().IsLoopback() != near })
	if len(addresses) == 0 {
		return nil, errclass.New(errclass.Port, "the port is on another host, and listens only on loopback")
	}
	ctx, stop := within(ctx, timeout)
	defer stop()
	conn, err := tcp.Call(ctx, addresses, []byte(name.secret), param.TCPTimeout.In(m.rank.Settings))
	return conn, portFailure(err, "the call was not accepted", timeout)
}

func portFailure(err error, late string, timeout time.Duration) error {
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf(`%s within %v (info key "timeout")`, late, timeout)
	}
	if err != nil {
		return errclass.New(errclass.Port, "%w", err)
	}
	return nil
}
