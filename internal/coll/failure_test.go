package coll_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/errclass"
)

func wantClass(err error, class errclass.Class) error {
	if !errors.Is(err, class) {
		return fmt.Errorf("got error %w, want class %w", err, class)
	}
	return nil
}

func TestDeathThatOneRankSeesEndsTheCollectiveAtAll(t *testing.T) {
	for _, settings := range algorithms {
		job{ranks: 8, settings: settings}.run(t, func(r *member) error {
			const dead = 1
			switch r.me {
			case dead:
				return nil
			case 0, 2: // One of these talks to it first, whatever the algorithm.
				r.Engine.Lock()
				r.Messenger.Lose(r.Table.World[dead], errclass.ProcAborted)
				r.Engine.Unlock()
			}
			return wantClass(r.block(trial{kind: coll.Allreduce, count: 9}.at(r).call), errclass.ProcAborted)
		})
	}
}

func TestRankThatComesAfterAMismatchGetsTheErrorToo(t *testing.T) {
	var early sync.WaitGroup
	early.Add(2)
	job{ranks: 4}.run(t, func(r *member) error {
		if r.me >= 2 {
			early.Wait()
		}
		err := r.block(trial{kind: coll.Allreduce, count: 5000 + r.me%2}.at(r).call)
		if r.me < 2 {
			early.Done()
		}
		return errors.Join(wantClass(err, errclass.NotSame), forms[0](trial{kind: coll.Allreduce, count: 5000}.at(r)))
	})
}
