package session

import (
	"fmt"
	"os"

	"github.com/muster-mpi/muster/internal/launch"
)

// ownFamily makes a process that Muster's mpirun has not started a launcher itself.
func (p *Process) ownFamily() *launch.Family {
	p.founding.Do(func() { p.family.Store(launch.Found(p.Settings, p.endFamily)) })
	return p.family.Load()
}

// endFamily does not return: a second caller waits for the first to end the process.
func (p *Process) endFamily(failure error) {
	p.ending.Do(func() {
		fmt.Fprintln(os.Stderr, failure)
		p.abort(launch.ExitCode(failure))
	})
}

// awaitOwnFamily keeps a process that is the launcher of other jobs until they have ended, as mpirun would stay.
func (r *Rank) awaitOwnFamily() {
	p, err := r.meetsOthers()
	if err != nil || p.family.Load() == nil {
		return
	}
	defer r.expectGuests()()
	if err := p.family.Load().Wait(); err != nil {
		p.endFamily(err)
	}
}
