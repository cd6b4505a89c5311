//go:build linux

package chaostest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/mpi"
)

// patience is how long a rank may live before that counts as a hang.
const patience = 60 * time.Second

// A rank is one process of a trial.
type rank struct {
	plan
	folder string
	world  *mpi.Comm
	comm   *mpi.Comm // of those who are left
	step   int
	doomed sync.Once
}

func beRank(p plan, folder string) {
	time.AfterFunc(patience, func() {
		debug.SetTraceback("all")
		panic("the rank hangs")
	})
	r := &rank{plan: p, folder: folder}
	check(mpi.Run(func(world *mpi.Comm) error {
		r.world, r.comm = world, world
		r.live()
		r.reach(atClose)
		return nil
	}))
	r.report("closed")
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// tolerate reports whether a call succeeded. It may only fail because of a death.
func tolerate(err error) bool {
	if !errors.Is(err, mpi.ErrProcFailed) && !errors.Is(err, mpi.ErrProcFailedPending) && !errors.Is(err, mpi.ErrRevoked) {
		check(err)
	}
	return err == nil
}

func (r *rank) report(event ...any) { fmt.Printf("%d saw %s\n", r.world.Rank(), fmt.Sprint(event...)) }

// reach starts the clock if this is the rank's moment. The kill comes from another thread, wherever this one then is.
func (r *rank) reach(now moment) {
	f, dies := r.fates[r.world.Rank()]
	if !dies || f.moment != now || now < atShrink && r.step < f.step {
		return
	}
	r.doomed.Do(func() {
		go func() {
			delay := syscall.NsecToTimespec(int64(f.delay))
			_ = syscall.Nanosleep(&delay, nil) // A signal only makes it earlier.
			check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
		}()
		runtime.Gosched()
	})
}

// live repeats each step until it has succeeded everywhere, and goes on until the victims are gone.
func (r *rank) live() {
	order := rand.New(rand.NewPCG(uint64(r.seed), 1)).Perm(len(works))
	for r.step < steps || !slices.Equal(r.members(), r.left()) {
		r.reach(atWork)
		if r.succeededEverywhere(works[order[r.step%len(order)]](r)) {
			r.step++
			continue
		}
		r.reach(atShrink)
		r.comm = must(r.comm.Shrink())
		r.report("shrink to ", r.members())
	}
	r.report("left ", r.members())
}

func (r *rank) succeededEverywhere(err error) bool {
	// Each rank clears a bit of its own, so the result also shows whose flags were counted.
	flag := ^uint32(2 << r.world.Rank())
	if !tolerate(err) {
		check(r.comm.Revoke())
		flag &^= 1
	}
	r.reach(atAgree)
	flag, err = r.comm.Agree(flag)
	whole := tolerate(err)
	if flag&(2<<r.world.Rank()) != 0 {
		panic("the agreement has left out the flag of a rank that finished it")
	}
	r.report(fmt.Sprintf("step %d agree %x %v", r.step, flag, whole))
	return whole && flag&1 != 0
}

// members returns the ranks in the world of those who are left.
func (r *rank) members() []int {
	ranks := make([]int, r.comm.Size())
	for i := range ranks {
		ranks[i] = i
	}
	return must(must(r.comm.Group()).TranslateRanks(ranks, must(r.world.Group())))
}
