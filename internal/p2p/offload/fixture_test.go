package offload_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/p2p/offload"
	"github.com/muster-mpi/muster/internal/p2p/offload/fake"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/session"
)

// roomy has the limits of a good network card, and cramped has so little of everything that the layer must stand in.
func roomy() *fake.Network {
	limits := offload.SplitBits(64, 3)
	limits.Inject, limits.Message, limits.Sends, limits.Receives = 64, 1<<30, 256, 1024
	return &fake.Network{Limits: limits, Kept: 1 << 20, Capable: true}
}

func cramped() *fake.Network {
	return &fake.Network{Kept: 40, Limits: offload.Limits{
		TagBits: 4, RankBits: 1, ContextBits: 3, Message: 50_000, Sends: 12, Receives: 20,
	}}
}

func overEachFake(t *testing.T, ranks int, body func(*testing.T, *rank.Rank)) {
	peeking := cramped()
	peeking.Capable = true
	blind := cramped()
	blind.Limits.TagBits, blind.Limits.RankBits, blind.Limits.ContextBits = 0, 0, 0
	for name, network := range map[string]*fake.Network{"roomy": roomy(), "cramped": cramped(), "peeking": peeking, "blind": blind} {
		t.Run(name, func(t *testing.T) { run(t, network.Open, ranks, body) })
	}
}

// run calls body for every rank at once. If one fails, the calls of the others fail too.
func run(t *testing.T, open offload.Opener, ranks int, body func(*testing.T, *rank.Rank)) {
	runWith(t, open, ranks, param.Values{param.UnexpectedLimit.Name: 0}, body)
}

func runWith(t *testing.T, open offload.Opener, ranks int, settings param.Values, body func(*testing.T, *rank.Rank)) {
	job, err := session.NewLocalFabricJob(ranks, open, settings)
	defer func() {
		job.Stop()
		for _, r := range job {
			r.Messenger.Messenger.(*offload.Messenger).Close()
		}
	}()
	if err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(time.Minute, func() { job.Fail(errors.New("the test is stuck")) }).Stop()
	var all sync.WaitGroup
	for i, r := range job {
		all.Go(func() {
			if !t.Run(fmt.Sprint("rank", i), func(t *testing.T) { body(t, r) }) {
				job.Fail(errors.New("another rank has failed"))
			}
		})
	}
	all.Wait()
}
