package request

import "github.com/muster-mpi/muster/internal/progress"

// mostPooled bounds what a burst of operations leaves behind.
const mostPooled = 1 << 15

// A Pool is a free list guarded by the engine's lock. Its zero value is empty.
type Pool[T any] struct{ free []*T }

// Get returns a value that was put back earlier, or nil.
func (p *Pool[T]) Get() *T {
	last := len(p.free) - 1
	if last < 0 {
		return nil
	}
	value := p.free[last]
	p.free = p.free[:last]
	return value
}

// Put keeps a value for reuse.
func (p *Pool[T]) Put(value *T) {
	if len(p.free) < mostPooled {
		p.free = append(p.free, value)
	}
}

// Spares is a Pool of requests that WaitAll can put back by itself, which small messages need for speed.
type Spares struct {
	top   *Request
	count int
}

// Adopt makes s the pool of a new request.
func (s *Spares) Adopt(r *Request) { r.pool = s }

// Get returns the operation of a spare request, or nil.
func (s *Spares) Get() Operation {
	r := s.top
	if r == nil {
		return nil
	}
	s.top, s.count, r.nextSpare = r.nextSpare, s.count-1, nil
	return r.operation
}

// Put keeps a request for reuse.
func (s *Spares) Put(r *Request) {
	if s.count < mostPooled {
		r.nextSpare, s.top, s.count = s.top, r, s.count+1
	}
}

// Instants makes requests that have nothing to do, such as those with the null process.
type Instants struct {
	Engine *progress.Engine
	pool   Pool[instant]
}

type instant struct {
	Request
	owner *Instants
}

func (*instant) Cancel() error { return nil }
func (i *instant) Recycle()    { i.owner.pool.Put(i) }

// New returns a finished request.
func (s *Instants) New(status Status) *Request {
	i := s.pool.Get()
	if i == nil {
		i = &instant{owner: s}
		i.Init(s.Engine, i)
	}
	i.BeginFinished()
	i.Status = status
	return &i.Request
}

// Failed returns a request that has failed. A death or a revocation is reported on completion, never by the call that
// starts an operation.
func (s *Instants) Failed(cause error) *Request {
	status := Empty()
	status.SetErr(cause)
	return s.New(status)
}
