package launch

import (
	"context"
	"encoding/json"

	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/pmi"
)

// A snapshotClient asks the ranks of one job over their control sockets.
type snapshotClient struct {
	job *JobControl
	// open holds, by rank, where the answer to its one open question goes. So none pile up before a stopped rank.
	open []chan chan diagnose.Snapshot
}

// attach is a Monitor.
func (v *snapshotClient) attach(job *JobControl) {
	v.job, v.open = job, make([]chan chan diagnose.Snapshot, job.Size)
	for rank := range v.open {
		v.open[rank] = make(chan chan diagnose.Snapshot, 1)
	}
	job.Handle(pmi.FrameSnapshot, func(rank int, payload []byte) {
		s := diagnose.Decode(payload)
		select {
		case answer := <-v.open[rank]:
			answer <- s
		default:
		}
	})
}

func (v *snapshotClient) member(job int, r *rankState) diagnose.Member {
	return diagnose.Member{Job: job, Rank: r.rank, Ask: func(ctx context.Context, q diagnose.Question) diagnose.Snapshot {
		return v.ask(ctx, r, q)
	}}
}

func (v *snapshotClient) ask(ctx context.Context, r *rankState, q diagnose.Question) diagnose.Snapshot {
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
			if !v.job.Send(r.rank, pmi.FrameQuestion, payload) {
				v.withdraw(r.rank)
				return diagnose.Snapshot{State: r.stateUnasked()}
			}
		}
	}
}

func (v *snapshotClient) withdraw(rank int) {
	select {
	case <-v.open[rank]:
	default:
	}
}

// stateUnasked is the state of a rank that does not listen.
func (r *rankState) stateUnasked() diagnose.State {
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
