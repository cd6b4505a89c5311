package file

import (
	"cmp"
	"fmt"

	"github.com/muster-mpi/muster/internal/request"
)

// Start begins a nonblocking access. The pointers have moved when it returns, except that of an ordered access.
func (f *File) Start(a *Access) request.Handle {
	t := &transfer{Access: *a, file: f}
	if err := t.begin(false); err != nil {
		a.Watch.Stop(&err)
		return request.Refused(f.wrap(a.Op, err))
	}
	defer f.engine.Unlock()
	if t.Problem != nil {
		refusal := request.Refused(f.wrap(a.Op, t.Problem))
		f.collectives.addLocked(func() {
			_, err := t.run() // Its error is the refusal.
			t.Watch.Stop(&err)
		})
		return refusal
	}
	o := &outcome{file: f, op: a.Op, inspection: t.inspection}
	g, h := request.StartGeneralized(f.engine, f.comm.Site(a.Op), request.Callbacks{Query: o.report, Free: o.forget})
	queue := &f.independents
	if t.Collective {
		queue = &f.collectives
	}
	queue.addLocked(func() {
		o.err = t.awaitIndependents()
		if o.err == nil {
			o.bytes, o.err = t.run()
		}
		t.Watch.Stop(&o.err)
		f.markOver(t.inspection)
		_ = g.Complete() // It is completed once, and the file is not closed before then.
	})
	return h
}

func (t *transfer) awaitIndependents() error {
	if !t.Collective {
		return nil
	}
	t.file.engine.Lock()
	defer t.file.engine.Unlock()
	return t.file.independents.drainLocked(t.file.comm.Site(t.Op))
}

// An outcome is that of a request. If the request is freed, a failure passes to the file.
type outcome struct {
	file       *File
	op         string
	inspection *inspection
	bytes      int
	err        error
	seen       bool // the engine's lock guards it
}

func (o *outcome) report(status *request.Status) error {
	status.SetBytes(o.bytes)
	if err := o.file.settle(o.inspection); err != nil {
		return err
	}
	if o.err != nil {
		o.file.engine.Lock()
		defer o.file.engine.Unlock()
		o.seen = true
	}
	return o.err
}

func (o *outcome) forget() error {
	if err := o.file.settle(o.inspection); err != nil || o.err == nil {
		return err
	}
	f := o.file
	f.engine.Lock()
	defer f.engine.Unlock()
	switch {
	case o.seen:
	case f.closed:
		return o.err
	default:
		f.unreported = cmp.Or(f.unreported, fmt.Errorf("a freed %s request failed: %w", o.op, o.err))
	}
	return nil
}
