package tcp

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/transport/secure"
)

const shortTimeout = 150 * time.Millisecond

// stallingRelay leads to an address. In its first so many connections it holds back one message of the handshake for
// longer than the time-out, which is what the other end sees of a process that stops just before that message.
func stallingRelay(t *testing.T, to netip.AddrPort, message int, times int32) netip.AddrPort {
	var connections atomic.Int32
	return serve(t, func(near net.Conn) {
		far, err := net.Dial("tcp", to.String())
		if err != nil {
			return
		}
		defer far.Close()
		stalls := connections.Add(1) <= times
		for i, size := range []int{greetingSize, greetingSize + secure.RequestSize, secure.ResponseSize} {
			if stalls && i == message {
				time.Sleep(2 * shortTimeout)
			}
			from, onto := far, near
			if i == 1 {
				from, onto = near, far
			}
			if _, err := io.CopyN(onto, from, int64(size)); err != nil {
				return
			}
		}
		go func() {
			_, _ = io.Copy(far, near)
			far.Close()
		}()
		_, _ = io.Copy(near, far)
	})
}

func wantConnected(t *testing.T, job []*rank) {
	t.Helper()
	job[1].await(t, "the frame", func() bool { return len(job[1].frames) == 1 })
	job[1].send(t, 0, 0, nil)
	job[0].received(t, 1)
	for _, r := range job {
		r.locked(func() {
			if r.lost != nil || r.Engine.Failure() != nil {
				t.Errorf("loss %v, failure %v", r.lost, r.Engine.Failure())
			}
		})
	}
}

func impatientJob(t *testing.T) []*rank {
	job := newJob(t, "job", 2)
	job[0].Timeout, job[1].Timeout = shortTimeout, shortTimeout
	return job
}

func TestFirstMessageWaitsForAStoppedRank(t *testing.T) {
	t.Parallel()
	job := impatientJob(t)
	start(job[0])
	job[0].send(t, 1, 0, nil)
	time.Sleep(4 * shortTimeout)
	start(job[1])
	wantConnected(t, job)
}

func TestHandshakeOutlastsStopsBeforeEachOfItsMessages(t *testing.T) {
	t.Parallel()
	for message := range 3 {
		t.Run(fmt.Sprint(message), func(t *testing.T) {
			t.Parallel()
			job := impatientJob(t)
			job[0].contacts[1] = []netip.AddrPort{stallingRelay(t, job[1].Addresses()[0], message, 4)}
			start(job...)
			job[0].send(t, 1, 0, nil)
			wantConnected(t, job)
		})
	}
}

func TestHandshakeOutlastsAStopOfTheLauncher(t *testing.T) {
	t.Parallel()
	job := impatientJob(t)
	for _, r := range job {
		r.Lookup = WorldLookup(r.Table, func(rank int) (Contact, error) {
			time.Sleep(3 * shortTimeout)
			return Contact{Addresses: r.contacts[rank], Key: r.keys[rank]}, nil
		})
	}
	start(job...)
	job[0].send(t, 1, 0, nil)
	wantConnected(t, job)
}

func TestCallOutlastsAStopOfThePort(t *testing.T) {
	t.Parallel()
	ours, theirs := portConfigs(param.EncryptionOn, shortTimeout)
	port := must(OpenPort([]Address{loopback}, param.PortRange{}, ours))
	defer port.Close()
	ctx, stop := context.WithTimeout(t.Context(), patience)
	defer stop()
	go func() {
		if conn, err := port.Take(ctx); err == nil {
			conn.Close()
		}
	}()
	conn, err := Call(ctx, []netip.AddrPort{stallingRelay(t, port.Addresses()[0], 0, 1)}, theirs)
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
}

func TestRankThatIsStoppedWhileItDialsBlamesNobody(t *testing.T) {
	const isChild = "TCP_TEST_STOPS_ITSELF"
	if os.Getenv(isChild) != "" {
		job := start(impatientJob(t)...)
		job[1].locked(func() { // The handshake cannot end before the stop.
			job[0].send(t, 1, 0, nil)
			fmt.Println("stopping")
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			time.Sleep(shortTimeout / 5)
		})
		wantConnected(t, job)
		return
	}
	t.Parallel()
	ctx, stop := context.WithTimeout(t.Context(), 2*patience)
	defer stop()
	child := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), isChild+"=1")
	output := bufio.NewReader(must(child.StdoutPipe()))
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = output.ReadString('\n')
	go func() {
		for time.Sleep(4 * shortTimeout); child.Process.Signal(syscall.SIGCONT) == nil && ctx.Err() == nil; {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	text, _ := io.ReadAll(output)
	if err := child.Wait(); err != nil {
		t.Errorf("%v\n%s", err, text)
	}
}
