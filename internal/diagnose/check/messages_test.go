package check_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/mpi"
)

type (
	weighted struct {
		ID     int32
		Weight float32
	}
	swapped struct {
		Weight float32
		ID     int32
	}
	point struct{ X, Y float64 }
)

// pass sends a slice from rank 0 to rank 1, with tag 7.
func pass[S, R any](world *mpi.Comm, sent []S, received []R) error {
	if world.Rank() == 0 {
		return mpi.Send(world, sent, 1, 7)
	}
	return errorOf(mpi.Recv(world, received, mpi.AnySource, mpi.AnyTag))
}

// floatsAs has rank 0 send floats in some way, and rank 1 receive them as floats or, if faulty, as ints.
func floatsAs(send func(*mpi.Comm, []float64) error) func(*mpi.Comm, bool) error {
	return func(world *mpi.Comm, faulty bool) error {
		switch {
		case world.Rank() == 0:
			return send(world, make([]float64, 4))
		case faulty:
			return errorOf(mpi.Recv(world, make([]int64, 4), 0, 7))
		}
		return errorOf(mpi.Recv(world, make([]float64, 4), 0, 7))
	}
}

func TestSenderAndReceiverMustAgreeOnTheTypes(t *testing.T) {
	const floatsAsInts = `check: rank 1: \w+ from rank 0, tag 7: mismatched types: rank 0 sent float64, which is received as int64`
	judge(t, "on", []twins{
		{"standard", 2, floatsAsInts, floatsAs(func(c *mpi.Comm, f []float64) error { return mpi.Send(c, f, 1, 7) })},
		{"buffered", 2, floatsAsInts, floatsAs(func(c *mpi.Comm, f []float64) error { return mpi.Bsend(c, f, 1, 7) })},
		{"value", 2, floatsAsInts, floatsAs(func(c *mpi.Comm, f []float64) error { return mpi.SendValue(c, f[0], 1, 7) })},
		{"persistent", 2, floatsAsInts, floatsAs(func(c *mpi.Comm, f []float64) error {
			p, _ := mpi.SendInit(c, f, 1, 7)
			return errorOf(p.Start().Wait())
		})},
		{"large, from any rank", 2, floatsAsInts, func(world *mpi.Comm, faulty bool) error {
			if faulty {
				return pass(world, make([]float64, 1e5), make([]int64, 1e5))
			}
			return pass(world, make([]float64, 1e5), make([]point, 1e5))
		}},
		{"replacing", 2, `mismatched types: rank \d sent \w+64`, func(world *mpi.Comm, faulty bool) error {
			other := 1 - world.Rank()
			if faulty && other == 0 {
				return errorOf(mpi.SendrecvReplace(world, make([]int64, 4), other, 7, other, 7))
			}
			return errorOf(mpi.SendrecvReplace(world, make([]float64, 4), other, 7, other, 7))
		}},
		{"matched probe", 2, floatsAsInts, func(world *mpi.Comm, faulty bool) error {
			if world.Rank() == 0 {
				return mpi.Send(world, make([]float64, 4), 1, 7)
			}
			m, _, _ := world.Mprobe(0, 7)
			if faulty {
				return errorOf(mpi.Mrecv(m, make([]int64, 4)))
			}
			return errorOf(mpi.Mrecv(m, make([]float64, 4)))
		}},
		{"fields in another order", 2, `sent \{int32, float32, int32, \.\.\.\}, which is received as \{float32, int32`,
			func(world *mpi.Comm, faulty bool) error {
				if faulty {
					return pass(world, make([]weighted, 3), make([]swapped, 3))
				}
				return pass(world, make([]weighted, 3), make([]weighted, 5))
			}},
		{"only the part that is filled counts", 2, `sent int32, which is received as \{int32, float32\}`,
			func(world *mpi.Comm, faulty bool) error {
				return pass(world, make([]int32, pick(faulty, 2, 1)), make([]weighted, 3))
			}},
		{"bytes are sent as anything", 2, `sent int8, which`, func(world *mpi.Comm, faulty bool) error {
			if faulty {
				return pass(world, make([]int8, 8), make([]weighted, 1))
			}
			return errors.Join(pass(world, make([]byte, 8), make([]weighted, 1)), pass(world, make([]weighted, 1), make([]byte, 8)))
		}},
		{"partitioned", 2, floatsAsInts, func(world *mpi.Comm, faulty bool) error {
			if world.Rank() == 0 {
				p, _ := mpi.PsendInit(world, make([]float64, 4), 1, 1, 7)
				r := p.Start()
				return errors.Join(p.Pready(0), errorOf(r.Wait()))
			}
			p, _ := mpi.PrecvInit(world, make([]float64, 4), 2, 0, 7)
			if faulty {
				_ = p.Free()
				p, _ = mpi.PrecvInit(world, make([]int64, 4), 2, 0, 7)
			}
			return errorOf(p.Start().Wait())
		}},
	})
}

func TestASendBufferMustNotChangeBeforeTheWait(t *testing.T) {
	// The message has long been received when the buffer changes.
	late := func(index func(faulty bool) int, opts ...mpi.Option) func(*mpi.Comm, bool) error {
		return func(world *mpi.Comm, faulty bool) error {
			grid := make([]int, 17)
			if world.Rank() == 1 {
				return errors.Join(errorOf(mpi.Recv(world, grid, 0, 7)), world.Barrier())
			}
			r := mpi.Isend(world, grid[:16], 1, 7, opts...)
			err := world.Barrier()
			grid[index(faulty)]++
			return errors.Join(err, mpi.WaitAll(r))
		}
	}
	const changed = `check: rank 0: Isend to rank 1, tag 7: the send buffer was changed before`
	judge(t, "on", []twins{
		{"contiguous", 2, changed, late(func(faulty bool) int { return pick(faulty, 15, 16) })},
		{"but its gaps may", 2, changed, late(func(faulty bool) int { return pick(faulty, 12, 13) }, mpi.As(column(), 1))},
		{"collective", 2, `rank \d: Iallreduce: the send buffer was changed`, func(world *mpi.Comm, faulty bool) error {
			send := make([]int, 2)
			r := mpi.Iallreduce(world, send[:1], make([]int, 1), mpi.Sum)
			err := world.Barrier()
			for done := false; !faulty && !done && err == nil; {
				_, done, err = r.GetStatus()
			}
			time.Sleep(10 * time.Millisecond)
			_, _, _ = world.Iprobe(0, 0) // For the race detector, this orders us after the collective's reading.
			send[0]++
			return errors.Join(err, errorOf(r.Wait()))
		}},
	})
}

func TestBuffersInUseMustNotOverlap(t *testing.T) {
	// beside starts a column's receive from the rank itself, and then does something with that or the next column.
	beside := func(do func(world *mpi.Comm, grid []int, at mpi.Option) error) func(*mpi.Comm, bool) error {
		return func(world *mpi.Comm, faulty bool) error {
			grid := make([]int, 16)
			r := mpi.Irecv(world, grid, 0, 1, mpi.As(column(), 1))
			return errors.Join(do(world, grid, mpi.Origin(pick(faulty, 0, 1))), mpi.Send(world, make([]int, 4), 0, 1), errorOf(r.Wait()))
		}
	}
	const pending = ` buffer overlaps the receive buffer of Irecv from rank 0, tag 1, which is still pending`
	all := []twins{
		{"a send and its receive", 1, `rank 0: Sendrecv from rank 0, tag 1: the send and receive buffers overlap`,
			func(world *mpi.Comm, faulty bool) error {
				grid := make([]int, 20)
				return errorOf(mpi.Sendrecv(world, grid, 0, 1, grid, 0, 1, mpi.As(column(), 1), mpi.RecvOrigin(pick(faulty, 4, 1))))
			}},
		{"the two of a collective", 1, `rank 0: Allreduce: the send and receive buffers overlap`, func(world *mpi.Comm, faulty bool) error {
			grid := make([]int, 20)
			return mpi.Allreduce(world, grid, grid, mpi.Sum, mpi.As(column(), 1), mpi.RecvOrigin(pick(faulty, 4, 1)))
		}},
		{"a receive and a pending send", 1, `Recv from rank 0, tag 1: the receive buffer overlaps the send buffer of Isend to rank 0, tag 1`,
			func(world *mpi.Comm, faulty bool) error {
				data := make([]int, 4)
				first, second := mpi.Isend(world, data[:2], 0, 1), mpi.Isend(world, data[:2], 0, 2)
				return errors.Join(errorOf(mpi.Recv(world, data[pick(faulty, 1, 2):], 0, 1)),
					errorOf(mpi.Recv(world, data[2:], 0, 2)), mpi.WaitAll(first, second))
			}},
	}
	if !check.Race { // It would report these first.
		all = append(all, []twins{
			{"two receives", 1, `rank 0: Irecv from rank 0, tag 2: the receive` + pending, beside(func(c *mpi.Comm, grid []int, at mpi.Option) error {
				r := mpi.Irecv(c, grid, 0, 2, mpi.As(column(), 1), at)
				return errors.Join(mpi.Send(c, make([]int, 4), 0, 2), errorOf(r.Wait()))
			})},
			{"a send", 1, `rank 0: Isend to rank 0, tag 2: the send` + pending, beside(func(c *mpi.Comm, grid []int, at mpi.Option) error {
				r := mpi.Isend(c, grid, 0, 2, mpi.As(column(), 1), at)
				return errors.Join(errorOf(mpi.Recv(c, make([]int, 4), 0, 2)), errorOf(r.Wait()))
			})},
			{"a collective", 1, `rank 0: Bcast: the send` + pending, beside(func(c *mpi.Comm, grid []int, at mpi.Option) error {
				return mpi.Bcast(c, grid, 0, mpi.As(column(), 1), at)
			})},
		}...)
	}
	judge(t, "on", all)
}

func TestShutDownReportsWhatWasLeftBehind(t *testing.T) {
	unless := func(faulty bool, finish func() error) error {
		if faulty {
			return nil
		}
		return finish()
	}
	// unreceived has rank 0 send on a communicator that is then freed, and rank 1 receive unless it is faulty.
	unreceived := func(size int, send func(*mpi.Comm, []int) error) func(*mpi.Comm, bool) error {
		return func(world *mpi.Comm, faulty bool) error {
			c, _ := world.Dup()
			_ = c.SetName("halo")
			if c.Rank() == 0 {
				return errors.Join(send(c, make([]int, size)), c.Free())
			}
			return errors.Join(unless(faulty, func() error { return errorOf(mpi.Recv(c, make([]int, size), 0, 7)) }), c.Free())
		}
	}
	buffered := func(c *mpi.Comm, data []int) error { return mpi.Bsend(c, data, 1, 7) }
	const leaked = `: the request was neither completed nor freed before shut-down`
	judge(t, "on", []twins{
		{"a send that has been received", 1, `check: rank 0: Isend to rank 0, tag 7` + leaked, func(world *mpi.Comm, faulty bool) error {
			r := mpi.Isend(world, []int{1}, 0, 7)
			return errors.Join(errorOf(mpi.Recv(world, []int{0}, 0, 7)), unless(faulty, r.Free))
		}},
		{"a cancelled receive", 1, `Irecv from any rank, tag 7` + leaked, func(world *mpi.Comm, faulty bool) error {
			r := mpi.Irecv(world, []int{1}, mpi.AnySource, 7)
			return errors.Join(r.Cancel(), unless(faulty, func() error { return errorOf(r.Wait()) }))
		}},
		{"many collectives", 2, `(?s)Ibarrier` + leaked + `.*\nand 2 more`, func(world *mpi.Comm, faulty bool) error {
			var all []mpi.Request
			for range 12 {
				all = append(all, world.Ibarrier())
			}
			return unless(faulty, func() error { return mpi.WaitAll(all...) })
		}},
		{"a matched message", 1, `Mprobe from rank 0, tag 7: the matched message was never received`, func(world *mpi.Comm, faulty bool) error {
			err := mpi.Bsend(world, []int{1}, 0, 7)
			m, _, _ := world.Mprobe(0, 7)
			return errors.Join(err, unless(faulty, func() error { return errorOf(mpi.Mrecv(m, []int{0})) }))
		}},
		{"a freed receive", 1, `Irecv from rank 0, tag 7: the request was freed, and its message never came`, func(world *mpi.Comm, faulty bool) error {
			err := mpi.Irecv(world, []int{1}, 0, 7).Free()
			return errors.Join(err, unless(faulty, func() error { return mpi.Send(world, []int{1}, 0, 7) }))
		}},
		{"a freed send", 2, `rank 0: Isend to rank 1, tag 7: the message was never received`,
			unreceived(1, func(c *mpi.Comm, data []int) error { return mpi.Isend(c, data, 1, 7).Free() })},
		{"a small buffered send", 2, `rank 1: shut-down: a message of 8 bytes from rank 0, tag 7, on halo was never received`, unreceived(1, buffered)},
		{"a large buffered send", 2, `rank 0: Bsend to rank 1, tag 7: the message was never received`, unreceived(1e5, buffered)},
	})
}

func TestOnlyTheCheckerHoldsAStandardSendUntilItsReceive(t *testing.T) {
	for checker, want := range map[string]bool{"off": true, "on": false} {
		err := outcome(t, 1, checker, func(world *mpi.Comm) error {
			r := mpi.Isend(world, []int{1}, 0, 7)
			_, err := world.Probe(0, 7)
			if _, done, _ := r.GetStatus(); done != want {
				t.Errorf("with the checker %s, the send is complete: %v", checker, done)
			}
			return errors.Join(err, errorOf(mpi.Recv(world, []int{0}, 0, 7)), errorOf(r.Wait()))
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestAFindingFailsShutDownEvenIfItsErrorIsIgnored(t *testing.T) {
	err := outcome(t, 2, "on", func(world *mpi.Comm) error {
		_ = pass(world, []float32{1}, []int32{0})
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "mismatched types") || !errors.Is(err, mpi.ErrType) {
		t.Errorf("got %v", err)
	}
}
