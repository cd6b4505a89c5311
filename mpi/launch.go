package mpi

import (
	"context"
	"os"
	"reflect"
	"runtime"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/session"
)

// Launch runs main on that many copies of this program, with no mpirun, and returns when they have ended. Zero ranks
// means one for each core. A rank's error, panic or death ends the others and is an error that names it, and the caller
// lives on. When ctx ends, the ranks get SIGTERM, and SIGKILL after MUSTER_KILL_GRACE. They never outlive the caller.
//
// A copy starts with the same arguments, environment and folder, and runs the program from its start. There Launch
// runs main and does not return, so do nothing before it that must happen only once. If the program calls Launch
// several times, one after another, the earlier calls return at once in a copy: nil, or an error with the same text.
// Rank 0 reads the caller's standard input, unless that is a terminal.
//
// Under a launcher such as mpirun or srun, Launch is [Run], and ignores ctx and ranks.
func Launch(ctx context.Context, ranks int, main func(world *Comm) error, opts ...InitOption) error {
	const op = "Launch"
	settings, err := settingsOf(opts)
	switch {
	case err != nil:
		return errclass.In(op, err)
	case ctx == nil || main == nil:
		return errclass.In(op, errclass.New(errclass.Arg, "the context or main is nil"))
	case ranks < 0:
		return errclass.In(op, errclass.New(errclass.Arg, "the number of ranks, %d, is negative", ranks))
	}
	job := session.SelfLaunch{Main: runtime.FuncForPC(reflect.ValueOf(main).Pointer()).Name(), Ranks: ranks, Settings: settings}
	for _, opt := range opts {
		job.FaultTolerant = job.FaultTolerant || opt.faultTolerant
	}
	switch role, earlier := job.Role(); role {
	case session.UnderLauncher:
		return Run(main, opts...)
	case session.EarlierCall:
		return earlier
	case session.Copy:
		p, err := thisProcess(opts)
		if err == nil {
			p.TellCaller(nil)
			err = run(p, main, p.TellCaller)
		}
		os.Exit(p.EndCopy(err))
	}
	return job.Run(ctx)
}

// FaultTolerant lets a job that [Launch] starts outlive the death of ranks, as mpirun --with-ft ulfm does. Under a
// launcher it changes nothing, since that decides.
func FaultTolerant() InitOption { return InitOption{faultTolerant: true} }
