package mpi

import (
	"errors"
	"fmt"
	"os"
	"time"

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
	return run(p, main, func(err error) { fmt.Fprintln(os.Stderr, err) })
}

func run(p *session.Process, main func(world *Comm) error, report func(error)) error {
	// A rank that revokes has the real error, and must not be killed before it has told it.
	const headStart = time.Second
	s := (*Session)(session.OpenWorld(p.Rank))
	err := session.CallMain(s.inner(), func() error { return main(s.World()) })
	if err == nil {
		return s.Close()
	}
	if p.HasPeers() {
		if errors.Is(err, ErrRevoked) {
			time.Sleep(headStart)
		}
		report(err)
		p.Abort(1)
	}
	return errors.Join(err, s.Close())
}
