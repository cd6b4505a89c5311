package mpitest_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func wantText(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one that says %q", err, want)
	}
}

// withRankOne runs a job whose rank 0 waits for a message that rank 1 never sends.
func withRankOne(act func(world *mpi.Comm) error, opts ...mpitest.Option) error {
	return mpitest.RunMain(2, func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			return act(world)
		}
		_, _, err := mpi.RecvValue[int](world, 1, 7)
		return err
	}, opts...)
}

func TestRunMainReturnsTheFirstFailureAndReleasesTheOtherRanks(t *testing.T) {
	err := withRankOne(func(*mpi.Comm) error { return io.EOF })
	if !errors.Is(err, io.EOF) || err.Error() != "rank 1: EOF" {
		t.Errorf("got error %v, want rank 1's", err)
	}
	wantText(t, withRankOne(func(*mpi.Comm) error { panic("out of luck") }), "rank 1: panic: out of luck")
	wantText(t, withRankOne(func(world *mpi.Comm) error { return world.Abort(3) }), "rank 1 aborted the job with code 3")
	wantText(t, withRankOne((*mpi.Comm).Barrier, mpitest.DeadlockAfter(50*time.Millisecond)), "rank 0: RecvValue from rank 1, tag 7")
}

func TestBadOptionIsRefusedBeforeAnyRankRuns(t *testing.T) {
	for want, opt := range map[string]mpitest.Option{
		`unknown setting "EAGER_LIMIT"`: mpitest.Setting("EAGER_LIMIT", "0"),
		"unknown setting MUSTER_EAGER":  mpitest.Setting("MUSTER_EAGER", "0"),
		"at least one rank, host":       mpitest.Hosts(0),
		`transport "pigeon"`:            mpitest.Over("pigeon"),
		"use Run for Over":              mpitest.Over(mpitest.TCP),
		"and FaultTolerant":             mpitest.FaultTolerant(),
		"at least one run":              mpitest.Explore(0),
	} {
		wantText(t, mpitest.RunMain(1, func(*mpi.Comm) error { return errors.New("a rank ran") }, nil, opt), want)
	}
}

func TestCheckFindsAReceiveOfAnotherType(t *testing.T) {
	sendFloat := func(world *mpi.Comm) error { return mpi.SendValue(world, 1.5, 0, 7) }
	if err := withRankOne(sendFloat, mpitest.Setting("MUSTER_CHECK", "off")); err != nil {
		t.Errorf("without the checker: %v", err)
	}
	wantText(t, withRankOne(sendFloat, mpitest.Check()), "float64")
}
