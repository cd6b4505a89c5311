package mpi_test

import (
	"cmp"
	"fmt"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/mpi"
)

func roundTrips(c *mpi.Comm, n int) error {
	buf, peer := make([]byte, 8), 1-c.Rank()
	for turn := c.Rank(); turn < c.Rank()+2*n; turn++ {
		var err error
		if turn%2 == 0 {
			err = mpi.Send(c, buf, peer, 0)
		} else {
			_, err = mpi.Recv(c, buf, peer, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// BenchmarkPingPongAmongCommunicators times a round trip between two goroutine ranks, on the newest of many live
// communicators that have each carried one.
func BenchmarkPingPongAmongCommunicators(b *testing.B) {
	settings, err := param.Load(nil)
	if err != nil {
		b.Fatal(err)
	}
	for _, live := range []int{1, manyCommunicators} {
		job := session.NewLocalJob([]string{"", ""}, settings, nil)
		defer job.Stop()
		onBothRanks := func(b *testing.B, body func(rank int) error) {
			var errs [2]error
			var all sync.WaitGroup
			for rank := range job {
				all.Go(func() { errs[rank] = body(rank) })
			}
			all.Wait()
			if err := cmp.Or(errs[:]...); err != nil {
				b.Fatal(err)
			}
		}
		var comms [2][]*mpi.Comm
		onBothRanks(b, func(rank int) error {
			world := (*mpi.Comm)(session.OpenWorld(job[rank]).World())
			for range live {
				dup, err := world.Dup()
				if err := cmp.Or(err, roundTrips(dup, 1)); err != nil {
					return err
				}
				comms[rank] = append(comms[rank], dup)
			}
			return nil
		})
		b.Run(fmt.Sprint("live=", live), func(b *testing.B) {
			onBothRanks(b, func(rank int) error { return roundTrips(comms[rank][live-1], b.N) })
		})
	}
}
