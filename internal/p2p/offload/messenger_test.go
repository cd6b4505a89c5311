package offload_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/offload"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/session"
)

// alone runs body on a rank that only talks to itself, with the lock held.
func alone(t *testing.T, body func(t *testing.T, m p2p.Messenger, self *proc.Peer, send, recv func(size int) *request.Request)) {
	overEachFake(t, 1, func(t *testing.T, r *rank.Rank) {
		m, self := r.Messenger, r.Table.Self
		r.Engine.Lock()
		defer r.Engine.Unlock()
		body(t, m, self,
			func(size int) *request.Request { return m.Send(self, p2p.Envelope{}, buffer(size), p2p.Standard) },
			func(size int) *request.Request { return m.Recv(self, p2p.Envelope{}, buffer(size)) })
	})
}

func TestFreedRequestReturnsToThePoolOnlyWhenTheFabricIsDone(t *testing.T) {
	alone(t, func(t *testing.T, m p2p.Messenger, _ *proc.Peer, send, recv func(int) *request.Request) {
		freed := send(long)
		freed.Drop()
		held := send(long)
		if held == freed {
			t.Fatal("reused while the fabric holds it")
		}
		must(t, await(recv(long)), await(recv(long)), await(m.Drain(nil)))
		if send(long) != freed || send(long) == held {
			t.Error("the freed request must be reused now, and the held one not")
		}
	})
}

func TestSenderPastItsBudgetWaitsUntilItIsRefunded(t *testing.T) {
	const size, budget, count = 8 << 10, 256 << 10, 60
	alone(t, func(t *testing.T, m p2p.Messenger, self *proc.Peer, send, recv func(int) *request.Request) {
		var sends []*request.Request
		for range count {
			sends = append(sends, send(size))
		}
		last := p2p.Envelope{Tag: 1} // The others have left before it.
		m.Send(self, last, buffer(0), p2p.Standard).Drop()
		must(t, await(m.Recv(self, last, buffer(0))))
		gone := slices.IndexFunc(sends, func(r *request.Request) bool { return !r.Completed() })
		if gone < budget/size-2 || gone > budget/size {
			t.Errorf("%d messages went eagerly", gone)
		}
		for range count {
			must(t, await(recv(size)))
		}
		must(t, await(m.Drain(nil)), await(send(size)))
	})
}

func TestMissingFabricIsAnErrorThatSaysHowToGetIt(t *testing.T) {
	if _, err := offload.Lookup("ofi"); err == nil {
		t.Skip("it is built in")
	}
	_, err := session.ThisProcess([]string{"MUSTER_TRANSPORT=OFI"})
	if err == nil || !strings.Contains(err.Error(), "-tags ofi") || !strings.Contains(err.Error(), "make install") {
		t.Errorf("the error is %v", err)
	}
}

func TestFabricWithTooLittleRoomIsRefused(t *testing.T) {
	network := cramped()
	network.Limits.Receives = 3
	if _, err := session.NewLocalFabricJob(1, network.Open, nil); err == nil || !strings.Contains(err.Error(), "Receives:3") {
		t.Errorf("the error is %v", err)
	}
}

// exiting is a fabric that hands out what it is to call at exit.
type exiting struct {
	offload.Fabric
	exit   func()
	closed int
}

func (e *exiting) AtExit(f func()) { e.exit = f }

func (e *exiting) Close() error {
	e.closed++
	return nil
}

func TestFabricIsClosedAtExitUnlessASessionIsOpen(t *testing.T) {
	fabric := &exiting{}
	job, err := session.NewLocalFabricJob(1, func(j offload.Job) (_ offload.Fabric, err error) {
		fabric.Fabric, err = roomy().Open(j)
		return fabric, err
	}, nil)
	must(t, err)
	defer job.Stop()
	s := session.OpenWorld(job[0])
	fabric.exit()
	closedInSession := fabric.closed
	must(t, session.Close(s))
	fabric.exit()
	if closedInSession != 0 || fabric.closed != 1 {
		t.Errorf("closed %d times during the session, and %d in all", closedInSession, fabric.closed)
	}
}
