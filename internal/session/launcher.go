package session

import (
	"fmt"
	"os"
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/rank"
)

// listen asks Muster's mpirun for its notices.
func (p *Process) listen() {
	p.Control.OnDeath(func(dead int, how string) {
		if world := p.Table.World; dead < len(world) {
			time.AfterFunc(rank.DrainDelay, func() { p.PeerDied(world[dead], errclass.New(errclass.ProcAborted, "%s", how)) })
		}
	})
	p.tools.AnswerQuestions(p.dynamic.HasOpenPort)
	_ = p.Control.Send(pmi.FrameListening, nil) // If the launcher is gone, this process is about to follow it.
}

// tellLauncher says whether a session is open, that is, whether the process would fail the job by exiting. It accepts nil.
func (p *Process) tellLauncher() error {
	if p == nil || p.Launcher == nil {
		return nil
	}
	p.telling.Lock()
	defer p.telling.Unlock()
	p.Engine.Lock()
	finalized := p.FinalizedLocked()
	p.Engine.Unlock()
	// Only Muster's mpirun lets a process resume. Other launchers take the first finalization as final, and may hang up.
	resumable := p.Control != nil
	if p.toldFinalized == finalized || p.toldFinalized && !resumable {
		return nil
	}
	p.toldFinalized = finalized
	switch {
	case !finalized:
		return p.Launcher.Resume()
	case resumable:
		return p.Launcher.Suspend()
	}
	p.directory.fetchAll()
	return p.Launcher.Finalize()
}

// Abort ends the job with an exit code.
func (p *Process) Abort(code int) {
	p.tools.Save()
	if p.Launcher != nil {
		p.tools.AwaitOutput()
		p.Launcher.Abort(code)
	}
	os.Exit(code)
}

// AbortOnFinding ends the job for a finding of the checker, whatever the program would do about an error.
func (p *Process) AbortOnFinding(finding error) {
	p.tools.FlushOutput(p.Binding)
	if where := p.Caller().String(); where != "" {
		finding = fmt.Errorf("%w\n  found %s", finding, where)
	}
	fmt.Fprintln(os.Stderr, finding)
	p.Abort(1)
}

// HasPeers reports whether other processes may be waiting for this one.
func (p *Process) HasPeers() bool {
	p.Engine.Lock()
	defer p.Engine.Unlock()
	return p.Launcher != nil || p.Table.HasRemotes()
}

// AppNum returns which of the job's programs a rank runs, if its launcher says.
func AppNum(r *rank.Rank) (n int, known bool) { return askLauncher(r, (*pmi.Client).AppNum) }

// UniverseSize returns how many ranks could usefully run, if the launcher says.
func UniverseSize(r *rank.Rank) (n int, known bool) {
	return askLauncher(r, (*pmi.Client).UniverseSize)
}

func askLauncher(r *rank.Rank, question func(*pmi.Client) int) (n int, known bool) {
	if p := processOf(r); p != nil && p.Launcher != nil {
		n = question(p.Launcher)
		return n, n >= 0
	}
	return -1, false
}
