package mpi

import (
	"errors"
	"fmt"
	"os"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/session"
)

// Run starts MPI, calls main with the communicator of all ranks, and shuts down.
//
// Under a launcher, an error or a panic in main ends the whole job with a message that names the rank, and Run
// does not return. Without one the world has one rank, and Run returns that message as its error, unless the
// process has connected to another job: then it exits too.
func Run(main func(world *Comm) error, opts ...InitOption) error {
	if main == nil {
		return errclass.In("Run", errclass.New(errclass.Arg, "main is nil"))
	}
	p, err := thisProcess(opts)
	if err != nil {
		return errclass.In("Run", err)
	}
	s := (*Session)(session.OpenWorld(p.Rank))
	if err = session.CallMain(s.inner(), func() error { return main(s.World()) }); err == nil {
		return s.Close()
	}
	if p.HasPeers() {
		fmt.Fprintln(os.Stderr, err)
		p.Abort(1)
	}
	return errors.Join(err, s.Close())
}
