package offload_test

import (
	"testing"

	"github.com/muster-mpi/muster/internal/p2p/p2ptest"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/session"
)

func TestOffloadConforms(t *testing.T) {
	overEachFake(t, p2ptest.Ranks, func(t *testing.T, r *rank.Rank) {
		session.Open(r) // Without a session an idle rank leaves its fabric alone.
		p2ptest.Run(t, r.Engine, r.Table, r.Messenger)
	})
}
