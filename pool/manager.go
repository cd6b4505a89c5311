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

// A dispatcher is rank 0's state, which only the caller's goroutine touches. It waits in one place, for a reply from any
// rank. So the goroutine that runs rank 0's own task sends it an empty one.
type dispatcher[In, Out any] struct {
	config
	team
	ctx           context.Context // of rank 0's own tasks; it ends when no more results are wanted
	cancel        context.CancelFunc
	interruptible *mpi.Comm // the team, with the caller's context
	do            func(context.Context, In) (Out, error)
	emit          func(Out) bool
	own           chan outcome[Out] // of rank 0's own task

	running map[int]*task[In] // by rank
	idle    []int             // the workers that are alive and free
	workers int               // that are alive
	buried  int               // deaths that have been acted on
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

type outcome[Out any] struct {
	result Out
	err    error
}

// manage is the part of rank 0.
func manage[In, Out any](
	ctx context.Context, t team, tasks iter.Seq[In], do func(context.Context, In) (Out, error), how config, emit func(Out) bool,
) (err error) {
	d := &dispatcher[In, Out]{
		config: how, team: t, do: do, emit: emit, running: map[int]*task[In]{}, results: map[int]Out{}, workers: t.Size() - 1,
		own: make(chan outcome[Out], 1),
	}
	d.ctx, d.cancel = context.WithCancel(ctx)
	d.interruptible = t.WithContext(ctx)
	for rank := d.workers; rank > manager; rank-- {
		d.idle = append(d.idle, rank)
	}
	defer func() { // Also if tasks or emit panics, so that no worker is left waiting.
		d.stop(errclass.New(errclass.Other, "rank 0 has left the call"))
		for len(d.running) > 0 {
			d.receive(d.Comm)
		}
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
		d.taken++
		d.start(&task[In]{input: input, index: d.taken - 1})
		if !d.await(d.hasRoom) {
			return
		}
	}
	d.await(func() bool { return d.emitted == d.taken })
}

// await takes the replies that have come, and more until ready holds. It reports false if no more results are wanted.
func (d *dispatcher[In, Out]) await(ready func() bool) bool {
	for !d.stopped {
		switch {
		case d.ctx.Err() != nil:
			d.stop(request.ContextErr(d.ctx))
		case len(d.retries) > 0 && d.canStart(true):
			retry := d.retries[0]
			d.retries = d.retries[1:]
			d.start(retry)
		case ready() && !d.hasNews():
			return true
		default:
			d.receive(d.interruptible)
		}
	}
	return false
}

func (d *dispatcher[In, Out]) hasNews() bool {
	if len(d.running) == 0 {
		return false
	}
	_, found, err := d.Iprobe(mpi.AnySource, replyTag)
	return found || err != nil
}

func (d *dispatcher[In, Out]) hasRoom() bool { return d.taken-d.emitted < d.ahead && d.canStart(false) }

// canStart keeps a task that may have killed its rank from the manager, for as long as there is another.
func (d *dispatcher[In, Out]) canStart(suspect bool) bool {
	return len(d.idle) > 0 || d.running[manager] == nil && (d.workers == 0 || !d.dedicated && !suspect)
}

// start must follow canStart.
func (d *dispatcher[In, Out]) start(t *task[In]) {
	if d.workers == 0 {
		result, err := call(d.ctx, d.do, t.input)
		d.finish(t, manager, outcome[Out]{result, err})
		return
	}
	if len(d.idle) == 0 {
		d.running[manager] = t
		d.startOwn(t.input)
		return
	}
	rank := d.idle[len(d.idle)-1]
	// The next receive meets any other failure too.
	if err := mpi.SendEncoded(d.Comm, order[In]{Task: t.input, Index: t.index}, rank, orderTag); errors.Is(err, mpi.ErrType) {
		d.stop(&Error{t.index, manager, err})
		return
	}
	d.idle, d.running[rank] = d.idle[:len(d.idle)-1], t
}

func (d *dispatcher[In, Out]) startOwn(input In) {
	done := (*comm.Comm)(d.Comm).Owner().Engine.BlockingCall() // Rank 0 must not look blocked meanwhile.
	go func() {
		o := outcome[Out]{err: errors.New("the task called runtime.Goexit")}
		defer func() {
			d.own <- o
			_ = mpi.SendEncoded(d.Comm, reply[Out]{}, manager, replyTag) // If that fails, so does the receive.
			done()
		}()
		o.result, o.err = call(d.ctx, d.do, input)
	}()
}

// receive waits for a reply, a death or the end of c's context, and acts on it.
func (d *dispatcher[In, Out]) receive(c *mpi.Comm) {
	answer, status, err := mpi.RecvEncoded[reply[Out]](c, mpi.AnySource, replyTag)
	switch rank := status.Source; {
	case err == nil || errors.Is(err, mpi.ErrType):
		t, o := d.running[rank], outcome[Out]{answer.Result, cmp.Or(err, answer.Failure.err())}
		delete(d.running, rank)
		switch {
		case t == nil: // The reply was overtaken by the news of its sender's death.
			return
		case rank == manager:
			o = <-d.own
		default:
			d.idle = append(d.idle, rank)
		}
		d.finish(t, rank, o)
	case errors.Is(err, mpi.ErrProcFailed):
		if err := d.buryDead(); err != nil {
			d.abandon(err)
		}
	case errors.Is(err, mpi.ErrRevoked):
		d.abandon(errclass.New(errclass.Revoked, "another rank has left the call, as it does when its context ends"))
	case c != d.Comm && d.ctx.Err() != nil: // await stops the call.
	default:
		d.abandon(err)
	}
}

func (d *dispatcher[In, Out]) finish(t *task[In], rank int, o outcome[Out]) {
	if o.err != nil {
		d.stop(cmp.Or(request.ContextErr(d.ctx), error(&Error{t.index, d.ranks[rank], o.err})))
		return
	}
	d.results[t.index] = o.result
	d.emitReady()
}

// abandon gives up a team that cannot be used any more.
func (d *dispatcher[In, Out]) abandon(cause error) {
	d.stop(cmp.Or(request.ContextErr(d.ctx), cause))
	_ = d.Revoke() // If that fails, so does every wait of this rank.
	if d.running[manager] != nil {
		<-d.own
	}
	clear(d.running)
	d.idle = nil
}

func (d *dispatcher[In, Out]) buryDead() error {
	c := (*comm.Comm)(d.Comm)
	failed, err := c.Failed("Failed", false)
	if err != nil {
		return err
	}
	for _, dead := range failed.Members().Members[d.buried:] {
		d.bury(c.Ranks().Local.RankOf(dead))
	}
	d.buried, err = d.AckFailed(failed.Size())
	return err
}

// bury forgets a worker, and gives its task, if it had one, another try.
func (d *dispatcher[In, Out]) bury(rank int) {
	t := d.running[rank]
	delete(d.running, rank)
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
		_ = mpi.Send[byte](d.Comm, nil, rank, cancelTag) // The next receive meets a death or a revocation too.
	}
}
