package file

import (
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/progress"
)

// A lane runs jobs in order, on a goroutine that lives while there are any. A file has two, since an independent
// access must never wait behind a collective, which waits for other ranks. Methods need the lock; jobs run without.
type lane struct {
	engine *progress.Engine
	jobs   []func() // the first is running
}

func (l *lane) add(job func()) {
	if l.jobs = append(l.jobs, job); len(l.jobs) == 1 {
		l.engine.Helpers++
		go l.run(job)
	}
}

func (l *lane) run(job func()) {
	for job != nil {
		job()
		l.engine.Lock()
		l.jobs[0], l.jobs, job = nil, l.jobs[1:], nil
		if len(l.jobs) > 0 {
			job = l.jobs[0]
		} else {
			l.engine.Helpers--
		}
		l.engine.Unlock()
	}
}

func (l *lane) idle() bool { return len(l.jobs) == 0 }

// settle waits for the jobs that have been added so far.
func (l *lane) settle(site errclass.Site) error {
	if l.idle() {
		return nil
	}
	w := l.engine.Waiter(1)
	l.add(func() {
		l.engine.Lock()
		defer l.engine.Unlock()
		w.Signal()
	})
	err := l.engine.Wait(w, &site)
	if err == nil {
		l.engine.Recycle(w)
	}
	return err
}
