package dynamic_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/internal/testenv"
	"github.com/muster-mpi/muster/internal/transport/secure"
	"github.com/muster-mpi/muster/internal/transport/tcp"
	"github.com/muster-mpi/muster/mpi"
)

var localOnly = mpi.Info{"local": "true"}

// serve and visit connect two jobs that share a folder of names.
func serve(world *mpi.Comm, hints mpi.Info) *mpi.Comm {
	var port string
	if s := world.Session(); world.Rank() == 0 {
		port = need(s.OpenPort(hints))
		ok(s.PublishName("the service", nil, port))
	}
	return need(world.Accept(port, nil, 0))
}

func visit(world *mpi.Comm) *mpi.Comm {
	var port string
	eventually("the service", func() bool {
		port, _ = world.Session().LookupName("the service", nil)
		return port != ""
	})
	return need(world.Connect(port+"\r\n", nil, world.Size()-1))
}

func nameDir() string { return os.Getenv("MUSTER_NAME_DIR") }

// apart runs a server and a client of two ranks each, under launchers that know nothing of each other.
func apart(t *testing.T, serverEnv, clientEnv string, server, client []string) (served, visited outcome) {
	names := "MUSTER_NAME_DIR=" + t.TempDir()
	var both sync.WaitGroup
	both.Go(func() { served = launched(t, launch.Job{}, 2, []string{names, serverEnv}, server...) })
	both.Go(func() { visited = launched(t, launch.Job{}, 2, []string{names, clientEnv}, client...) })
	both.Wait()
	return served, visited
}

const overAuto, overTCP = "MUSTER_TRANSPORT=auto", "MUSTER_TRANSPORT=tcp"

var (
	server = define("server", func(world *mpi.Comm, args []string) {
		exercise(need(serve(world, mpi.Info{"local": args[0]}).Merge(false)), filepath.Join(nameDir(), "file"))
	})
	client = define("client", func(world *mpi.Comm, args []string) {
		exercise(need(visit(world).Merge(true)), filepath.Join(nameDir(), "file"))
		_, connected := testenv.NetworkSockets()
		same(len(connected) > 0, args[0] == "over tcp")
	})
)

func TestSeparateJobsConnectOverSharedMemoryUnlessEitherWantsTCP(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{{overAuto, overAuto, "over shm"}, {overTCP, overAuto, "over tcp"}} {
		if c[2] == "over shm" && !hasSharedMemory() {
			continue
		}
		served, visited := apart(t, c[0], c[1], []string{server, "true"}, []string{client, c[2]})
		served.succeeds(t)
		visited.succeeds(t)
	}
}

func connectedOutside() bool {
	p := need(session.ThisProcess(nil))
	p.Engine.Lock()
	defer p.Engine.Unlock()
	return p.Table.ConnectedOutside()
}

// part ends the use of an intercommunicator, and reports whether the jobs are still connected.
func part(c *mpi.Comm, how string) bool {
	switch how {
	case "free":
		ok(c.Free())
	case "keep a merged one":
		need(c.Merge(false))
		ok(c.Disconnect())
	case "disconnect":
		ok(need(c.Dup()).Disconnect())
		ok(c.Disconnect())
	}
	same(connectedOutside(), how != "disconnect")
	return connectedOutside()
}

var (
	// A slow server leaves a file just before it closes its session, unless it must first see the client gone.
	slowServer = define("slow server", func(world *mpi.Comm, args []string) {
		if part(serve(world, localOnly), args[0]) {
			time.Sleep(100 * time.Millisecond)
			touch(filepath.Join(nameDir(), "closing"))
		} else {
			eventually("the client's Close", exists(filepath.Join(nameDir(), "closed")))
		}
	})
	quickClient = define("quick client", func(_ *mpi.Comm, args []string) {
		s := need(mpi.Init())
		connected := part(visit(s.World()), args[0])
		ok(s.Close())
		same(exists(filepath.Join(nameDir(), "closing"))(), connected)
		touch(filepath.Join(nameDir(), "closed"))
	})
)

func TestConnectedJobsCloseTogetherAndDisconnectedOnesAlone(t *testing.T) {
	for i, how := range []string{"keep", "free", "keep a merged one", "disconnect"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			served, visited := apart(t, overAuto, []string{overAuto, overTCP}[i%2], []string{slowServer, how}, []string{quickClient, how})
			served.succeeds(t)
			visited.succeeds(t)
		})
	}
}

var (
	bereavedServer = define("bereaved server", func(world *mpi.Comm, _ []string) {
		clients := serve(world, localOnly)
		need(clients.Dup()) // Close must not wait for its dead ranks.
		ok(mpi.Send(clients, []int{0}, 0, 0))
		refused(mpi.ErrProcFailed, "of another job")(mpi.Recv(clients, []int{0}, mpi.AnySource, 0))
		refused(mpi.ErrProcFailed, "of another job")(mpi.Recv(clients, []int{0}, 1-world.Rank(), 0))
		ok(clients.Disconnect())
		ok(world.Barrier())
	})
	dyingClient = define("dying client", func(world *mpi.Comm, _ []string) {
		servers := visit(world)
		need(servers.Dup())
		for range 2 {
			need(mpi.Recv(servers, []int{0}, mpi.AnySource, 0))
		}
		ok(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	})
)

func TestServerOutlivesAClientThatDies(t *testing.T) {
	for _, transport := range []string{overAuto, overTCP} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			served, visited := apart(t, transport, transport, []string{bereavedServer}, []string{dyingClient})
			served.succeeds(t)
			visited.says(t, "SIGKILL")
		})
	}
}

var bereavedRoots = define("bereaved roots", func(world *mpi.Comm, args []string) {
	port := need(world.Session().OpenPort(localOnly))
	connect, c := map[string]func(*mpi.Comm, string, mpi.Info, int) (*mpi.Comm, error){
		"Accept": (*mpi.Comm).Accept, "Connect": (*mpi.Comm).Connect,
	}[args[0]], need(world.Dup())
	need(world.Agree(1))
	const rootWaits = 300 * time.Millisecond
	if world.Rank() == 2 {
		time.AfterFunc(rootWaits, func() { ok(c.Revoke()) })
	}
	refused(mpi.ErrRevoked, "")(connect(c, port, nil, 0))
	need(world.Agree(1))
	if world.Rank() == 2 {
		time.AfterFunc(rootWaits, func() { ok(syscall.Kill(os.Getpid(), syscall.SIGKILL)) })
	}
	refused(mpi.ErrProcFailed, "rank 2")(connect(world, port, nil, 0))
	same(need(world.Shrink()).Size(), 2)
})

func TestRevocationOrDeathEndsTheRootsWaitAtAPort(t *testing.T) {
	for call, transport := range map[string]string{"Accept": overAuto, "Connect": overTCP} {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			launched(t, launch.Job{FaultTolerant: true}, 3, []string{transport}, bereavedRoots, call).succeeds(t, "has left")
		})
	}
}

// Rank 1 stands for one whose Accept was cut short by the fault, and which so has nothing to disconnect.
var halfConnected = define("half connected", func(world *mpi.Comm, args []string) {
	made := need(world.Dup())
	need(world.Agree(1))
	switch rank := world.Rank(); {
	case rank == 0:
		ok(made.Disconnect())
		ok(mpi.Send(world, []int{0}, 1, 0))
	case rank == 1:
		need(mpi.Recv(world, []int{0}, 0, 0))
	case args[0] == "death":
		ok(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	default:
		ok(made.Revoke())
	}
})

func TestDisconnectWaitsForNobodyAfterADeathOrRevocation(t *testing.T) {
	for _, fault := range []string{"death", "revocation"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			launched(t, launch.Job{FaultTolerant: true, Testing: true}, 3, nil, halfConnected, fault).succeeds(t, "has left")
		})
	}
}

var jilted = define("jilted", func(world *mpi.Comm, _ []string) {
	port := need(world.Session().OpenPort(localOnly))
	if parts := strings.Split(port, "/"); world.Rank() == 0 {
		address, _, _ := strings.Cut(parts[3], ",")
		key := need(secure.ParsePublicKey(parts[2]))
		config := tcp.PortConfig{Own: need(secure.DeriveKey(key[:])), Other: key, Timeout: time.Minute}
		go func() { // This is all that the root sees of a caller who dies as soon as it is taken.
			need(tcp.Call(context.Background(), []netip.AddrPort{netip.MustParseAddrPort(address)}, config)).Close()
		}()
	}
	refused(mpi.ErrProcFailed, "has ended")(world.Accept(port, nil, 0))
})

func TestDeathOfTheOtherRootInAHandshakeIsAFailedProcess(t *testing.T) {
	t.Parallel()
	launched(t, launch.Job{}, 2, []string{"MUSTER_TCP_ENCRYPTION=on"}, jilted).succeeds(t)
}

var porter = define("porter", func(world *mpi.Comm, _ []string) {
	s, soon := world.Session(), mpi.Info{"timeout": "0.02"}
	port := need(s.OpenPort(localOnly))
	refused(mpi.ErrPort, "")(world.Connect(port, soon, 0))
	refused(mpi.ErrPort, "nobody connected within 20ms")(world.Accept(port, soon, 0))
	refused(mpi.ErrInfoValue, "timeout")(world.Accept(port, mpi.Info{"timeout": "soon"}, 0))
	refused(mpi.ErrPort, "OpenPort")(world.Connect("host:27", nil, 0))
	parts := strings.Split(port, "/")
	parts[2] = need(secure.NewKey()).Public().String()
	refused(mpi.ErrPort, "does not take the secret")(world.Connect(strings.Join(parts, "/"), nil, 0))

	// Those who have given up do not use up an Accept.
	var pair sync.WaitGroup
	if world.Rank() == 0 {
		ok(mpi.Send(world, []byte(port), 1, 0))
		ok(need(s.Self().Accept(port, nil, 0)).Disconnect())
	} else {
		theirs, _, err := mpi.RecvAppend(world, []byte(nil), 0, 0)
		ok(err)
		refused(mpi.ErrPort, "another process's")(s.Self().Accept(string(theirs), nil, 0))
		ok(need(s.Self().Connect(string(theirs), nil, 0)).Disconnect())
	}
	pair.Go(func() { refused(mpi.ErrPort, "closed")(s.Self().Accept(port, nil, 0)) })
	ok(s.ClosePort(port))
	pair.Wait()
	refused(mpi.ErrPort, "closed")(nil, s.ClosePort(port))
})

func TestPortAdmitsOnlyThoseWhoKnowItsSecretAndStillWait(t *testing.T) {
	t.Parallel()
	launched(t, launch.Job{}, 2, nil, porter).succeeds(t)
}

var (
	publisher = define("publisher", func(world *mpi.Comm, _ []string) {
		const service, port = "a name = with \xff", "any text\n"
		s := world.Session()
		refused(mpi.ErrName, `service "left behind": it is not published`)(s.LookupName("left behind", nil))
		refused(mpi.ErrService, "published")(nil, s.UnpublishName(service, nil, port))
		refused(mpi.ErrService, "255 bytes")(nil, s.PublishName(strings.Repeat("x", 256), nil, port))
		ok(s.PublishName(service, nil, port))
		refused(mpi.ErrService, "already")(nil, s.PublishName(service, nil, "another"))
		refused(mpi.ErrService, "another port")(nil, s.UnpublishName(service, nil, "another"))
		ok(spawn(world, 1, reader, service, port).Disconnect())
		ok(s.UnpublishName(service, nil, port))
		refused(mpi.ErrName, "published")(s.LookupName(service, nil))
		ok(s.PublishName("left behind", nil, port))
	})
	reader = define("reader", func(world *mpi.Comm, args []string) {
		same(need(world.Session().LookupName(args[0], nil)), args[1])
		ok(world.Session().Parent().Disconnect())
	})
)

func TestNamesReachSpawnedJobsAndEndWithTheirPublisher(t *testing.T) {
	t.Parallel()
	folder := []string{"MUSTER_NAME_DIR=" + filepath.Join(t.TempDir(), "new")}
	launched(t, launch.Job{}, 1, nil, publisher).succeeds(t)
	for _, env := range [][]string{nil, folder, folder} {
		alone(t, env, publisher).succeeds(t)
	}
}

var joiner = define("joiner", func(world *mpi.Comm, args []string) {
	s := world.Session()
	refused(mpi.ErrOther, `it sent "HTTP/1.1 400`)(s.Join(struct {
		io.Reader
		io.Writer
	}{strings.NewReader("HTTP/1.1 400 Bad Request\r\n"), io.Discard}))
	refused(mpi.ErrArg, "the connection is nil")(s.Join(nil))
	refused(mpi.ErrSession, "nil")((*mpi.Session)(nil).Join(nil))
	conn := need(net.Dial("tcp", args[0]))
	other := need(s.Join(conn))
	need(conn.Write([]byte("idle")))
	after := make([]byte, 4)
	need(io.ReadFull(conn, after))
	same(bytes.Equal(after, []byte("idle")), true)

	// Disconnect completes the messages whose requests were freed.
	sent, received := slices.Repeat([]int{7}, 1<<17), make([]int, 1<<17)
	ok(mpi.Irecv(other, received, 0, 0).Free())
	ok(mpi.Isend(other, sent, 0, 0).Free())
	ok(other.Disconnect())
	same(slices.Equal(sent, received), true)
})

func TestJoinConnectsTwoProgramsAndLeavesTheirSocketIdle(t *testing.T) {
	t.Parallel()
	proxy := need(net.Listen("tcp", "127.0.0.1:0"))
	defer proxy.Close()
	go func() {
		a, _ := proxy.Accept()
		if b, err := proxy.Accept(); err == nil {
			defer a.Close()
			defer b.Close()
			go func() { _, _ = io.Copy(a, b) }()
			_, _ = io.Copy(b, a)
		}
	}()
	other := make(chan outcome)
	go func() { other <- alone(t, nil, joiner, proxy.Addr().String()) }()
	own := alone(t, nil, joiner, proxy.Addr().String())
	(<-other).succeeds(t)
	own.succeeds(t)
}
