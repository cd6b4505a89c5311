package transport_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/transport/shm"
)

// lowerLimit lowers a soft limit of this process until the test ends.
func lowerLimit(t *testing.T, resource int, to uint64) {
	var old unix.Rlimit
	if err := errors.Join(unix.Getrlimit(resource, &old), unix.Setrlimit(resource, &unix.Rlimit{Cur: to, Max: old.Max})); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Setrlimit(resource, &old) })
}

// takeAllDescriptors returns the files that leave this process no descriptor.
func takeAllDescriptors(t *testing.T) (files []*os.File) {
	lowerLimit(t, unix.RLIMIT_NOFILE, 200)
	for {
		file, err := os.Open(os.DevNull)
		if err != nil {
			return files
		}
		t.Cleanup(func() { file.Close() })
		files = append(files, file)
	}
}

// wantUnharmed waits for a frame from the first end to the second.
func wantUnharmed(t *testing.T, ends []*end, s *stream) {
	ends[0].until("its frame go", func() bool { return s.sent == 1 })
	ends[1].until("the frame", func() bool { return ends[1].received[ends[0].table.Self] == 1 })
	for _, e := range ends {
		e.engine.Lock()
		if len(e.lost) > 0 || e.engine.Failure() != nil {
			t.Errorf("losses %v, failure %v", e.lost, e.engine.Failure())
		}
		e.engine.Unlock()
	}
}

func TestPassingShortageOfDescriptorsAtAnyStepOfConnectingHarmsNothing(t *testing.T) {
	onEveryTransport(t, 2, func(t *testing.T, ends []*end) {
		files := takeAllDescriptors(t)
		s := ends[0].send(ends[1], 1)
		for _, file := range files[:6] { // Each lets the connection get one step further.
			time.Sleep(60 * time.Millisecond)
			file.Close()
		}
		wantUnharmed(t, ends, s)
	})
}

func TestLastingShortageOfDescriptorsNamesTheLimitAndNoPeerIsLost(t *testing.T) {
	defer func(old time.Duration) { timeout = old }(timeout)
	timeout = 100 * time.Millisecond
	for spare := range 3 {
		onEveryTransport(t, 2, func(t *testing.T, ends []*end) {
			if ends[0].closeTransport == nil {
				t.Skip("it needs no descriptors")
			}
			if spare == 2 && strings.Contains(t.Name(), "/shm") {
				t.Skip("two are enough")
			}
			for _, file := range takeAllDescriptors(t)[:spare] {
				file.Close()
			}
			ends[0].send(ends[1], 1)
			ends[0].engine.Wake()
			var failure error
			for failure == nil {
				time.Sleep(time.Millisecond)
				for _, e := range ends {
					e.engine.Lock()
					failure = errors.Join(failure, e.engine.Failure(), e.lost[ends[0].table.Self], e.lost[ends[1].table.Self])
					e.engine.Unlock()
				}
			}
			if !strings.Contains(failure.Error(), "ulimit -n") || errors.Is(failure, errclass.ProcAborted) {
				t.Errorf("with %d descriptors to spare: %v", spare, failure)
			}
		})
	}
}

func TestTooManyDescriptorsInFlightOnlyDelayALink(t *testing.T) {
	onEveryTransport(t, 2, func(t *testing.T, ends []*end) {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if err != nil {
			t.Fatal(err)
		}
		lowerLimit(t, unix.RLIMIT_NOFILE, 100)
		for i := 0; i < 5 && err == nil; i++ {
			err = unix.Sendmsg(pair[0], []byte{0}, unix.UnixRights(make([]int, 50)...), nil, 0)
		}
		s := ends[0].send(ends[1], 1)
		time.Sleep(20 * time.Millisecond)
		unix.Close(pair[0])
		unix.Close(pair[1])
		if !errors.Is(err, unix.ETOOMANYREFS) {
			t.Skip("the limit does not apply to root")
		}
		wantUnharmed(t, ends, s)
	})
}

func TestLimitOnFileSizesDoesNotConcernLinks(t *testing.T) {
	lowerLimit(t, unix.RLIMIT_FSIZE, 0)
	onEveryTransport(t, 2, func(t *testing.T, ends []*end) {
		s := ends[0].send(ends[1], 1000) // enough to earn a ring
		ends[0].until("its frames go", func() bool { return s.sent == s.want })
		ends[1].until("the frames", func() bool { return ends[1].received[ends[0].table.Self] == s.want })
	})
}

func TestSegmentIsOpenedOnceAShortageOfDescriptorsHasPassed(t *testing.T) {
	segments := shm.Segments()
	made, name, withdraw, err := segments.Create(4096, 1)
	if err != nil {
		t.Fatal(err)
	}
	defer segments.Release(made)
	defer withdraw()
	made[0] = 7
	for i, file := range takeAllDescriptors(t)[:3] {
		defer time.AfterFunc(time.Duration(i+1)*30*time.Millisecond, func() { file.Close() }).Stop()
	}
	opened, err := segments.Open(name, 1)
	if err != nil || opened[0] != 7 {
		t.Fatalf("the error is %v", err)
	}
	segments.Release(opened)
}
