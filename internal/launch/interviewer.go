package launch

import (
	"context"
	"encoding/json"

	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/pmi"
)

// An interviewer asks the ranks of one job over their control sockets.
type interviewer struct {
	tap *Tap
	// open holds, by rank, where the answer to its one open question goes. So none pile up before a stopped rank.
	open []chan chan diagnose.Snapshot
}

// attach is a Monitor.
func (v *interviewer) attach(tap *Tap) {
	v.tap, v.open = tap, make([]chan chan diagnose.Snapshot, tap.Size)
	for rank := range v.open {
		v.open[rank] = make(chan chan diagnose.Snapshot, 1)
	}
	tap.Handle(pmi.FrameSnapshot, func(rank int, payload []byte) {
		var s diagnose.Snapshot
		if json.Unmarshal(payload, &s) != nil || s.State > diagnose.Blocked {
			s = diagnose.Snapshot{}
		}
		select {
		case answer := <-v.open[rank]:
			answer <- s
		default:
		}
	})
}

func (v *interviewer) member(job int, r *record) diagnose.Member {
	return diagnose.Member{Job: job, Rank: r.rank, Ask: func(ctx context.Context, q diagnose.Question) diagnose.Snapshot {
		return v.ask(ctx, r, q)
	}}
}

func (v *interviewer) ask(ctx context.Context, r *record, q diagnose.Question) diagnose.Snapshot {
	answer := make(chan diagnose.Snapshot, 1)
	payload, _ := json.Marshal(q) // Every field has a form in JSON.
	for turn := v.open[r.rank]; ; turn = nil {
		select {
		case <-r.ended:
			return diagnose.Snapshot{State: diagnose.Exited}
		case <-ctx.Done():
			return diagnose.Snapshot{}
		case s := <-answer:
			return s
		case turn <- answer:
			if !v.tap.Send(r.rank, pmi.FrameQuestion, payload) {
				v.withdraw(r.rank)
				return diagnose.Snapshot{State: r.stateUnasked()}
			}
		}
	}
}

func (v *interviewer) withdraw(rank int) {
	select {
	case <-v.open[rank]:
	default:
	}
}

// stateUnasked is the state of a rank that does not listen.
func (r *record) stateUnasked() diagnose.State {
	select {
	case <-r.ended:
		return diagnose.Exited
	default:
	}
	if r.steps.Load() == 0 {
		return diagnose.Unstarted
	}
	return diagnose.Joining
}
