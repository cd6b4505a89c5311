package main

import (
	"bytes"
	"errors"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/p2p/offload"
	"github.com/muster-mpi/muster/internal/p2p/offload/fake"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// withFewSizes keeps a test short. Package clustertest runs them all.
func withFewSizes(parts ...func(*selfTest) error) []func(*selfTest) error {
	return append([]func(*selfTest) error{func(t *selfTest) error {
		t.sizes = sizesOf(thoroughRounds)
		return nil
	}}, parts...)
}

func TestSelfTestPassesOverASoundTransport(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		var said strings.Builder
		if err := runSelfTest(world, &said, withFewSizes(allParts...)); err != nil || world.Rank() == 0 && !strings.HasPrefix(said.String(), "self-test passed: ranks: 3") {
			t.Errorf("%v\n%s", err, &said)
		}
	})
}

// A faulty fabric flips one bit in the first long transfer to rank 0.
type faulty struct {
	offload.Fabric
	offload.ContextObserver
	flipped *atomic.Bool
}

func (f faulty) Send(op offload.Op, to int, bits uint64, data []byte) error {
	if to != 0 || len(data) < 4000 || f.flipped.Swap(true) {
		return f.Fabric.Send(op, to, bits, data)
	}
	data = bytes.Clone(data)
	data[len(data)/2] ^= 0x10
	err := f.Fabric.Send(op, to, bits, data)
	f.flipped.Store(err == nil)
	return err
}

func TestSelfTestFindsOneWrongBitAndNamesThePair(t *testing.T) {
	const ranks = 4 // each on a host of its own
	for i, what := range []string{"message of 4001 bytes", "put of 4001 bytes", "window after atomic updates"} {
		limits := offload.SplitBits(64, ranks)
		limits.Message, limits.Sends, limits.Receives = 1<<30, 64, 64
		network, flipped := &fake.Network{Limits: limits, Kept: 1000}, &atomic.Bool{}
		job, err := session.NewLocalFabricJob(ranks, func(job offload.Job) (offload.Fabric, error) {
			fabric, err := network.Open(job)
			if job.Rank == 2 { // not a neighbour of rank 0
				fabric = faulty{fabric, fabric.(offload.ContextObserver), flipped}
			}
			return fabric, err
		}, nil)
		if err != nil {
			t.Fatal(err)
		}
		limit := time.AfterFunc(time.Minute, func() { job.Fail(errors.New("the test is stuck")) })
		var said strings.Builder
		var all sync.WaitGroup
		errs := make([]error, ranks)
		for rank, r := range job {
			r.Segments = nil // Windows must use the fabric.
			all.Go(func() {
				errs[rank] = runSelfTest((*mpi.Comm)(session.OpenWorld(r).World()), &said, withFewSizes(allParts[i]))
			})
		}
		all.Wait()
		limit.Stop()
		job.Stop()
		for _, r := range job {
			r.Messenger.Messenger.(*offload.Messenger).Close()
		}
		want := regexp.MustCompile(`^rank 0 on \S+, with rank 2 on \S+: ` + what + `: byte \d+ is`)
		if errs[0] == nil || !want.MatchString(said.String()) {
			t.Errorf("%s: got %v and\n%s", what, errs, &said)
		}
	}
}
