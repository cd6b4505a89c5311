package request

import (
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/progress"
)

// A Starter remembers the arguments of a persistent operation. Its methods are called with the lock held.
type Starter interface {
	// Start begins a round. The previous round's handle is gone, but a freed or buffered round may still be running.
	Start() (*Request, error)
	// Free is called once, when no more rounds will start.
	Free()
}

// A Persistent is an operation that can be started many times. Its methods take the lock.
type Persistent struct {
	engine  *progress.Engine
	site    errclass.Site
	starter Starter // nil once freed
	round   Handle
}

var (
	errActive = errclass.New(errclass.Request, "the persistent request is still active: complete it before the next Start")
	errFreed  = errclass.New(errclass.Request, "the persistent request has been freed")
	errNil    = errclass.New(errclass.Request, "the persistent request is nil")
)

// NewPersistent returns an inactive persistent request.
func NewPersistent(engine *progress.Engine, site errclass.Site, starter Starter) *Persistent {
	return &Persistent{engine: engine, site: site, starter: starter}
}

// Start begins a round.
func (p *Persistent) Start() Handle {
	if p == nil || p.engine == nil {
		return Refused(errclass.In("Start", errNil))
	}
	p.engine.Lock()
	defer p.engine.Unlock()
	if p.starter == nil {
		return Refused(p.site.Wrap(errFreed))
	}
	if p.round.Live() != nil {
		return Refused(p.site.Wrap(errActive))
	}
	r, err := p.starter.Start()
	if err != nil {
		return Refused(p.site.Wrap(err))
	}
	r.Site = p.site
	p.round = r.Handle()
	return p.round
}

// Round returns the active round, or the null request.
func (p *Persistent) Round() Handle {
	if p == nil || p.engine == nil {
		return Handle{}
	}
	p.engine.Lock()
	defer p.engine.Unlock()
	if p.round.Live() == nil {
		return Handle{}
	}
	return p.round
}

// Free ends the persistent request. An active round runs on, and its handle stays good.
func (p *Persistent) Free() error {
	if p == nil || p.engine == nil {
		return errclass.In("Free", errNil)
	}
	p.engine.Lock()
	defer p.engine.Unlock()
	if p.starter == nil {
		return errclass.In("Free", errFreed)
	}
	p.starter.Free()
	p.starter = nil
	return nil
}
