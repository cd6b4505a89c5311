package check_test

import (
	"errors"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/mpi"
)

var errStopped = errors.New("the test stopped the job")

// outcome runs a program as goroutines, and returns the errors of its ranks and of their shut-down.
func outcome(t *testing.T, ranks int, checker string, program func(*mpi.Comm) error) error {
	t.Helper()
	settings, err := param.Load([]string{param.Check.Name + "=" + checker})
	if err != nil {
		t.Fatal(err)
	}
	job := session.NewLocalJob(slices.Repeat([]string{"host"}, ranks), settings, nil)
	defer job.Stop()
	defer time.AfterFunc(time.Minute, func() { job.Fail(errors.New("the job hangs")) }).Stop()
	errs := make([]error, ranks)
	var all sync.WaitGroup
	for i, rank := range job {
		s := session.OpenWorld(rank)
		all.Go(func() {
			errs[i] = program((*mpi.Comm)(s.World()))
			if errs[i] == nil {
				errs[i] = session.Close(s)
			}
			if errs[i] != nil {
				job.Fail(errStopped)
			}
		})
	}
	all.Wait()
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, errStopped) })...)
}

// Twins are a faulty program, the report that it must get, and the correct program that it differs from.
type twins struct {
	name    string
	ranks   int
	report  string
	program func(world *mpi.Comm, faulty bool) error
}

func judge(t *testing.T, checker string, all []twins) {
	for _, pair := range all {
		t.Run(pair.name, func(t *testing.T) {
			t.Parallel()
			run := func(faulty bool) error {
				return outcome(t, pair.ranks, checker, func(world *mpi.Comm) error { return pair.program(world, faulty) })
			}
			if err := run(false); err != nil {
				t.Errorf("the correct program fails: %v", err)
			}
			if err := run(true); err == nil || !regexp.MustCompile(pair.report).MatchString(err.Error()) {
				t.Errorf("the faulty program gets %v, want %q", err, pair.report)
			}
		})
	}
}

func pick[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func errorOf[T any](_ T, err error) error { return err }

// column is a column of a square grid of 16 ints.
func column() *mpi.Datatype { return mpi.TypeOf[int]().Vector(4, 1, 4) }
