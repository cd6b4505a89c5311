package pool

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/mpi"
)

// A dispatcher is rank 0's state. Only the caller's goroutine touches it: the one that receives replies and the one
// that runs rank 0's own task send it events.
type dispatcher[In, Out any] struct {
	config
	team
	ctx    context.Context // of rank 0's own tasks; it ends when no more results are wanted
	cancel context.CancelFunc
	do     func(context.Context, In) (Out, error)
	emit   func(Out) bool
	events chan event[Out]

	running map[int]*task[In] // by rank
	idle    []int             // the workers that are alive and free
	workers int               // that are alive
	retries []*task[In]

	taken, emitted int
	results        map[int]Out // that wait for an earlier one

	stopped bool // no more results are wanted
	failure error
}

type task[In any] struct {
	input         In
	index, deaths int
}

type event[Out any] struct {
	kind   eventKind
	rank   int
	result Out
	err    error
}

type eventKind int

const (
	replied eventKind = iota
	died
	broke // the team cannot be used any more
)

// manage is the part of rank 0.
func manage[In, Out any](
	ctx context.Context, t team, tasks iter.Seq[In], do func(context.Context, In) (Out, error), how config, emit func(Out) bool,
) (err error) {
	d := &dispatcher[In, Out]{
		config: how, team: t, do: do, emit: emit, running: map[int]*task[In]{}, results: map[int]Out{}, workers: t.Size() - 1,
		events: make(chan event[Out], 2*t.Size()+1), // Room for a reply and a death of each rank, so no sender waits.
	}
	d.ctx, d.cancel = context.WithCancel(ctx)
	for rank := d.workers; rank > manager; rank-- {
		d.idle = append(d.idle, rank)
	}
	stopReceiving := d.startReceiving()
	defer func() { // Also if tasks or emit panics, so that no worker is left waiting.
		d.stop(errclass.New(errclass.Other, "rank 0 has left the call"))
		for len(d.running) > 0 {
			d.handle(<-d.events)
		}
		stopReceiving()
		for _, rank := range d.idle {
			_ = mpi.SendEncoded(t.Comm, order[In]{Last: true, Failure: failureOf(d.failure)}, rank, orderTag) // A death changes nothing now.
		}
		err = d.failure
	}()
	if tasks == nil || do == nil || how.attempts < 1 {
		d.stop(errclass.New(errclass.Arg, "tasks or do is nil, or Attempts is less than 1"))
	}
	d.dispatch(tasks)
	d.stop(nil)
	return nil
}

// dispatch returns when every result has been passed on, or no more are wanted.
func (d *dispatcher[In, Out]) dispatch(tasks iter.Seq[In]) {
	if !d.await(d.hasRoom) {
		return
	}
	for input := range tasks {
		d.start(&task[In]{input: input, index: d.taken})
		d.taken++
		if !d.await(d.hasRoom) {
			return
		}
	}
	d.await(func() bool { return d.emitted == d.taken })
}

// await handles the events that have come, and more until ready holds. It reports false if no more results are wanted.
func (d *dispatcher[In, Out]) await(ready func() bool) bool {
	for !d.stopped {
		switch {
		case d.ctx.Err() != nil:
			d.stop(request.ContextErr(d.ctx))
		case len(d.retries) > 0 && d.canStart(true):
			retry := d.retries[0]
			d.retries = d.retries[1:]
			d.start(retry)
		case len(d.events) == 0 && ready():
			return true
		default:
			select {
			case e := <-d.events:
				d.handle(e)
			case <-d.ctx.Done():
			}
		}
	}
	return false
}

func (d *dispatcher[In, Out]) hasRoom() bool { return d.taken-d.emitted < d.ahead && d.canStart(false) }

// canStart keeps a task that may have killed its rank from the manager, for as long as there is another.
func (d *dispatcher[In, Out]) canStart(suspect bool) bool {
	return len(d.idle) > 0 || d.running[manager] == nil && (d.workers == 0 || !d.dedicated && !suspect)
}

// start must follow canStart.
func (d *dispatcher[In, Out]) start(t *task[In]) {
	if len(d.idle) == 0 {
		d.running[manager] = t
		go d.runOwn(t.input)
		return
	}
	rank := d.idle[len(d.idle)-1]
	// Any other failure comes as an event too.
	if err := mpi.SendEncoded(d.Comm, order[In]{Task: t.input, Index: t.index}, rank, orderTag); errors.Is(err, mpi.ErrType) {
		d.stop(&Error{t.index, manager, err})
		return
	}
	d.idle, d.running[rank] = d.idle[:len(d.idle)-1], t
}

func (d *dispatcher[In, Out]) runOwn(input In) {
	e := event[Out]{rank: manager, err: errors.New("the task called runtime.Goexit")}
	defer func() { d.events <- e }()
	e.result, e.err = call(d.ctx, d.do, input)
}

func (d *dispatcher[In, Out]) handle(e event[Out]) {
	if e.kind == broke {
		d.stop(cmp.Or(request.ContextErr(d.ctx), e.err))
		_ = d.Revoke() // If that fails, so does every wait of this rank.
		for rank := range d.running {
			if rank != manager {
				delete(d.running, rank)
			}
		}
		d.idle = nil
		return
	}
	t := d.running[e.rank]
	delete(d.running, e.rank)
	switch {
	case e.kind == died:
		d.bury(e.rank, t)
		return
	case t == nil: // The reply was overtaken by the news of its sender's death.
		return
	case e.rank != manager:
		d.idle = append(d.idle, e.rank)
	}
	if e.err != nil {
		d.stop(cmp.Or(request.ContextErr(d.ctx), error(&Error{t.index, d.ranks[e.rank], e.err})))
		return
	}
	d.results[t.index] = e.result
	d.emitReady()
}

// bury forgets a worker, and gives its task, if it had one, another try.
func (d *dispatcher[In, Out]) bury(rank int, t *task[In]) {
	d.workers--
	d.idle = slices.DeleteFunc(d.idle, func(idle int) bool { return idle == rank })
	if t == nil {
		return
	}
	t.deaths++
	if t.deaths < d.attempts {
		d.retries = append(d.retries, t)
		return
	}
	d.stop(&Error{t.index, d.ranks[rank], errclass.New(errclass.ProcFailed, "the rank died in attempt %d of %d", t.deaths, d.attempts)})
}

func (d *dispatcher[In, Out]) emitReady() {
	for !d.stopped {
		result, found := d.results[d.emitted]
		if !found {
			return
		}
		delete(d.results, d.emitted)
		d.emitted++
		if !d.emit(result) {
			d.stop(nil)
		}
	}
}

// stop cancels the running tasks. Its first call decides the result.
func (d *dispatcher[In, Out]) stop(failure error) {
	if d.stopped {
		return
	}
	d.stopped, d.failure = true, failure
	d.cancel()
	for rank := 1; rank < d.Size(); rank++ {
		_ = mpi.Send[byte](d.Comm, nil, rank, cancelTag) // A death or a revocation comes as an event.
	}
}

// startReceiving turns replies and deaths into events until stop is called.
func (d *dispatcher[In, Out]) startReceiving() (stop func()) {
	if d.workers == 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	t, events, done := d.team, d.events, make(chan struct{})
	engine := (*comm.Comm)(t.Comm).Owner().Engine
	engine.Lock()
	defer engine.Unlock()
	engine.Go(func() { // So that rank 0 does not look blocked while it runs a long task.
		defer close(done)
		events <- event[Out]{kind: broke, err: receive(t.WithContext(ctx), events)}
	})
	return func() {
		cancel()
		<-done
	}
}

func receive[Out any](c *mpi.Comm, events chan<- event[Out]) error {
	for buried := 0; ; {
		answer, status, err := mpi.RecvEncoded[reply[Out]](c, mpi.AnySource, replyTag)
		switch {
		case err == nil || errors.Is(err, mpi.ErrType):
			events <- event[Out]{replied, status.Source, answer.Result, cmp.Or(err, answer.Failure.err())}
			continue
		case errors.Is(err, mpi.ErrRevoked):
			return errclass.New(errclass.Revoked, "another rank has left the call, as it does when its context ends")
		case !errors.Is(err, mpi.ErrProcFailed):
			return err
		}
		failed, err := (*comm.Comm)(c).Failed("Failed", false)
		if err != nil {
			return err
		}
		for _, dead := range failed.Members().Members[buried:] {
			events <- event[Out]{kind: died, rank: (*comm.Comm)(c).Ranks().Local.RankOf(dead)}
		}
		if buried, err = c.AckFailed(failed.Size()); err != nil {
			return err
		}
	}
}
