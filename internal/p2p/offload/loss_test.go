package offload_test

import (
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/offload"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/internal/transport"
)

const long = 100_000

func buffer(size int) datatype.Buffer { return datatype.FromBytes(make([]byte, size)) }

func await(r *request.Request) error {
	_, err := r.Await()
	return err
}

func TestLostPeerFailsWhatDependsOnItAndKeepsWhatItSent(t *testing.T) {
	cause := errors.New("gone")
	from := func(tag int32) p2p.Envelope { return p2p.Envelope{Context: 8, Source: 1, Tag: tag} }
	overEachFake(t, 2, func(t *testing.T, r *rank.Rank) {
		m, world := r.Messenger, r.Table.World
		session.Open(r) // so that rank 1 goes on answering
		r.Engine.Lock()
		defer r.Engine.Unlock()
		if r.Table.Self == world[1] {
			m.Send(world[0], from(0), buffer(8), p2p.Standard).Drop()
			m.Send(world[0], from(1), buffer(long), p2p.Standard).Drop()
			must(t, await(m.Send(world[0], from(2), buffer(0), p2p.Standard)))
			return
		}
		lost := world[1]
		must(t, await(m.Recv(lost, from(2), buffer(0))))
		failing := []*request.Request{
			m.Recv(lost, from(9), buffer(8)), m.BlockingProbe(lost, from(9)),
			m.Send(lost, from(0), buffer(8), p2p.Synchronous), m.Send(lost, from(0), buffer(long), p2p.Standard),
		}
		wildcard := m.Recv(nil, p2p.Envelope{Context: 16, Source: request.AnySource}, buffer(0))
		m.Lose(lost, cause)
		must(t, await(m.Recv(lost, from(0), buffer(8))))
		failing = append(failing, m.Recv(lost, from(1), buffer(long)), m.Recv(lost, from(9), buffer(8)),
			m.Send(lost, from(0), buffer(8), p2p.Standard))
		for i, each := range failing {
			if err := await(each); !errors.Is(err, cause) {
				t.Errorf("request %d: error %v", i, err)
			}
		}
		m.Send(world[0], p2p.Envelope{Context: 16}, buffer(0), p2p.Standard).Drop()
		must(t, await(wildcard), await(m.Drain(nil)))
	})
}

// A sluggish fabric keeps the completion of a long piece to itself, and cannot cancel it.
type sluggish struct {
	offload.Fabric
	offload.ContextObserver
	complete func(error) // nil until the piece has come
}

func (s *sluggish) Poll(done func(offload.Op, int, error)) bool {
	return s.Fabric.Poll(func(op offload.Op, size int, err error) {
		if size < long {
			done(op, size, err)
		} else {
			s.complete = func(err error) { done(op, 0, err) }
		}
	})
}

func (*sluggish) Cancel(offload.Op) {}

func TestReceiveFromALostPeerOutlastsThePieceInItsBuffer(t *testing.T) {
	cause := errors.New("gone")
	from := func(tag int32) p2p.Envelope { return p2p.Envelope{Source: 1, Tag: tag} }
	for name, completes := range map[string]bool{"the piece fails": true, "the piece never ends": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			network, fabrics := roomy(), [2]sluggish{}
			open := func(job offload.Job) (offload.Fabric, error) {
				fabric, err := network.Open(job)
				fabrics[job.Rank] = sluggish{Fabric: fabric, ContextObserver: fabric.(offload.ContextObserver)}
				return &fabrics[job.Rank], err
			}
			run(t, open, 2, func(t *testing.T, r *rank.Rank) {
				m, world := r.Messenger, r.Table.World
				session.Open(r) // so that rank 1 goes on answering
				r.Engine.Lock()
				defer r.Engine.Unlock()
				if r.Table.Self == world[1] {
					m.Send(world[0], from(0), buffer(long), p2p.Standard).Drop()
					return
				}
				receive := m.Recv(world[1], from(0), buffer(long))
				for fabrics[0].complete == nil && r.Engine.Failure() == nil {
					r.Engine.Progress()
					runtime.Gosched()
				}
				start := time.Now()
				m.Lose(world[1], cause)
				_ = await(m.BlockingProbe(world[1], from(1))) // It fails once the loss has taken effect.
				if completes {
					fabrics[0].complete(errors.New("reset"))
				}
				if err := await(receive); !errors.Is(err, cause) {
					t.Errorf("the error is %v", err)
				}
				if waited := time.Since(start); !completes && waited < transport.LastDataGrace {
					t.Errorf("the receive ended after %v, while the fabric had its buffer", waited)
				}
				must(t, await(m.Drain(nil)))
			})
		})
	}
}

// A deaf fabric answers every packet for rank 1 with an error.
type deaf struct {
	offload.Fabric
	err error
}

func (d deaf) Inject(to int, bits uint64, packet []byte) error {
	if to == 1 {
		return d.err
	}
	return d.Fabric.Inject(to, bits, packet)
}

func TestUnreachablePeerFailsTheSendAndIsNamed(t *testing.T) {
	for why, err := range map[string]error{"cable is cut": errors.New("cable is cut"), "no connection after 10ms": offload.ErrBusy} {
		t.Run(why, func(t *testing.T) {
			t.Parallel() // Each waits for the launcher's word.
			network := roomy()
			open := func(job offload.Job) (offload.Fabric, error) {
				fabric, _ := network.Open(job)
				return deaf{fabric, err}, nil
			}
			runWith(t, open, 2, param.Values{param.TCPTimeout.Name: 10 * time.Millisecond}, func(t *testing.T, r *rank.Rank) {
				r.Engine.Lock()
				defer r.Engine.Unlock()
				if r.Table.Self.Rank != 0 {
					return
				}
				err := await(r.Messenger.Send(r.Table.World[1], p2p.Envelope{}, buffer(8), p2p.Standard))
				if !errors.Is(err, errclass.ProcAborted) || !strings.Contains(err.Error(), "cannot reach rank 1: "+why) {
					t.Errorf("the error is %v", err)
				}
			})
		})
	}
}
