package dynamic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/netip"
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
	"github.com/muster-mpi/muster/internal/transport/secure"
	"github.com/muster-mpi/muster/internal/transport/tcp"
)

// A port's name is "muster/MACHINE/KEY/ADDRESS,ADDRESS...". It is one word, and safe in a shell's double quotes.
//
// KEY is the port's public key, which no handshake reveals. The callers of a port from OpenPort derive their own key from
// it, so whoever has the name can call, though not pose as the port. A spawned job's port, whose name passes through the
// launcher, admits only the key that the root of the spawn has drawn.
const portScheme = "muster"

type portName struct {
	machine   string
	key       secure.PublicKey
	addresses []netip.AddrPort
}

func (n portName) String() string {
	addresses := make([]string, len(n.addresses))
	for i, address := range n.addresses {
		addresses[i] = address.String()
	}
	return strings.Join([]string{portScheme, n.machine, n.key.String(), strings.Join(addresses, ",")}, "/")
}

func (n portName) callerKey() (secure.Key, error) { return secure.DeriveKey(n.key[:]) }

func parsePortName(text string) (portName, error) {
	if parts := strings.Split(strings.TrimSpace(text), "/"); len(parts) == 4 && parts[0] == portScheme {
		key, err := secure.ParsePublicKey(parts[2])
		if addresses := route.ParseAddresses(strings.Split(parts[3], ",")); err == nil && len(addresses) > 0 {
			return portName{parts[1], key, addresses}, nil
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
	name, err := m.openPort(local, nil)
	return name, s.Wrap(op, err)
}

func (m *Manager) portConfig(own secure.Key, other secure.PublicKey) tcp.PortConfig {
	settings := m.rank.Settings
	return tcp.PortConfig{Own: own, Other: other, Encryption: param.TCPEncryption.In(settings), Timeout: param.TCPTimeout.In(settings)}
}

// openPort admits the caller that has a key, or if that is nil, all who have the port's name.
func (m *Manager) openPort(local bool, caller *secure.PublicKey) (string, error) {
	wanted := param.TCPInterfaces.In(m.rank.Settings)
	addresses, err := tcp.OwnAddresses(wanted, true)
	if !local {
		outer, _ := tcp.OwnAddresses(wanted, false) // A host without a network can still serve itself.
		addresses = append(addresses, outer...)
	}
	if len(addresses) == 0 {
		return "", err
	}
	own, err := secure.NewKey()
	if err != nil {
		return "", err
	}
	name := portName{machine: host.Identity(), key: own.Public()}
	if caller == nil {
		key, err := name.callerKey()
		if err != nil {
			return "", err
		}
		caller = new(key.Public())
	}
	port, err := tcp.OpenPort(addresses, param.TCPPorts.In(m.rank.Settings), m.portConfig(own, *caller))
	if err != nil {
		return "", err
	}
	m.ports.Store(name.key, port)
	name.addresses = port.Addresses()
	return name.String(), nil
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
	port, open := m.ports.LoadAndDelete(name.key)
	if !open {
		return errNotOurPort
	}
	port.(*tcp.Port).Close()
	return nil
}

// Accept waits until another group connects to the root's port.
func Accept(c *comm.Comm, port string, hints info.Info, root int) (*comm.Comm, error) {
	return connectBy(c, "Accept", root, func(m *Manager) (io.ReadWriteCloser, error) {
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
	return connectBy(c, "Connect", root, func(m *Manager) (io.ReadWriteCloser, error) {
		timeout, err := timeoutIn(hints, param.ConnectTimeout.In(m.rank.Settings))
		if err != nil {
			return nil, err
		}
		ctx, stop := c.Faults().UntilErr()
		defer stop()
		return m.connect(ctx, port, nil, timeout)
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

func (m *Manager) accept(ctx context.Context, text string, timeout time.Duration) (io.ReadWriteCloser, error) {
	name, err := parsePortName(text)
	if err != nil {
		return nil, err
	}
	port, open := m.ports.Load(name.key)
	if !open {
		return nil, errNotOurPort
	}
	if timeout == 0 {
		defer m.rank.Engine.Accept()()
	}
	ctx, stop := within(ctx, timeout)
	defer stop()
	conn, err := port.(*tcp.Port).Take(ctx)
	return conn, portFailure(err, "nobody connected", timeout)
}

// connect calls with a key, or if that is nil, with the one that the name gives.
func (m *Manager) connect(ctx context.Context, text string, own *secure.Key, timeout time.Duration) (io.ReadWriteCloser, error) {
	name, err := parsePortName(text)
	if err != nil {
		return nil, err
	}
	if own == nil {
		key, err := name.callerKey()
		if err != nil {
			return nil, err
		}
		own = &key
	}
	near := name.machine == host.Identity()
	addresses := slices.DeleteFunc(name.addresses, func(a netip.AddrPort) bool { return a.Addr().IsLoopback() != near })
	if len(addresses) == 0 {
		return nil, errclass.New(errclass.Port, "the port is on another host, and listens only on loopback")
	}
	ctx, stop := within(ctx, timeout)
	defer stop()
	conn, err := tcp.Call(ctx, addresses, m.portConfig(*own, name.key))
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
