package session

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/muster-mpi/muster/internal/dynamic"
	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/p2p/offload"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/tools"
	"github.com/muster-mpi/muster/internal/transport"
)

// A Process is this operating-system process: its rank, and its ties to whoever launched it.
type Process struct {
	*rank.Rank
	// Launcher is nil if the process was started by hand, as a job of one rank.
	Launcher *pmi.Client
	// Control is nil unless the launcher is Muster's.
	Control *pmi.Control

	directory *directory // nil if shared memory reaches every rank
	dynamic   *dynamic.Manager
	tools     *tools.Tools

	telling       sync.Mutex
	toldFinalized bool // what the launcher believes
}

var thisProcess struct {
	sync.Mutex
	*Process
}

// processOf returns nil for a rank that is a goroutine.
func processOf(r *rank.Rank) *Process {
	thisProcess.Lock()
	defer thisProcess.Unlock()
	if p := thisProcess.Process; p != nil && p.Rank == r {
		return p
	}
	return nil
}

// ThisProcess joins the job on its first successful call, which waits for the other ranks to make theirs.
// environ holds the settings and the launcher's variables.
func ThisProcess(environ []string) (*Process, error) {
	thisProcess.Lock()
	defer thisProcess.Unlock()
	if thisProcess.Process != nil {
		return thisProcess.Process, nil
	}
	settings, err := param.Load(environ)
	if err != nil {
		return nil, err
	}
	getenv := lookupIn(environ)
	launcher, err := pmi.Connect(getenv)
	if err != nil {
		return nil, err
	}
	p := &Process{Launcher: launcher}
	if launcher != nil {
		p.Control = pmi.WatchLauncher(param.ControlFD.In(settings))
	}
	config := rank.Config{Settings: settings, Job: p}
	switch {
	case param.Offloads(settings):
		p.Rank, err = joinFabric(launcher, config, getenv)
	case param.UsesFabricLink(settings) && transport.OpenFabric == nil:
		_, err = offload.Lookup("ofi") // It says how to get it.
	case launcher == nil:
		config.Table = proc.NewTable(proc.NewJob(newJobName(), []string{host.Identity()}), 0)
		p.Rank = rank.New(config)
	default:
		p.Rank, err = p.join(config, getenv)
	}
	if err != nil && launcher != nil {
		err = fmt.Errorf("rank %d cannot join its job: %w", launcher.Rank(), err)
	}
	if err != nil {
		return nil, err
	}
	p.dynamic, p.tools = dynamic.Start(p.Rank, launcher, p.Control != nil), tools.New(p.Rank, p.Control)
	if p.Control != nil {
		p.listen()
		p.reportUnusedRDMA(getenv)
	} else {
		p.tools.WatchWithPeers(p.dynamic.HasOpenPort)
	}
	if err := p.tools.Start(p.dynamic.Spawned()); err != nil {
		return nil, err
	}
	thisProcess.Process = p
	return p, nil
}

// SpawnedWith returns the part of MPI_INFO_ENV that comes from the call that spawned the process.
func (p *Process) SpawnedWith() info.Info { return p.dynamic.SpawnedWith() }

func lookupIn(environ []string) func(string) string {
	return func(name string) string {
		for _, pair := range slices.Backward(environ) {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value
			}
		}
		return ""
	}
}
