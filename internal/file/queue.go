package file

import (
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/progress"
)

// A workQueue runs jobs in order, on a goroutine that lives while there are any. A file has two, since an independent
// access must never wait behind a collective, which waits for other ranks. Jobs run without the lock.
type workQueue struct {
	engine *progress.Engine
	jobs   []func() // the first is running
}

func (q *workQueue) addLocked(job func()) {
	q.jobs = append(q.jobs, job)
	if len(q.jobs) == 1 {
		q.engine.Go(func() { q.run(job) })
	}
}

func (q *workQueue) run(job func()) {
	for job != nil {
		job()
		q.engine.Lock()
		q.jobs[0], q.jobs, job = nil, q.jobs[1:], nil
		if len(q.jobs) > 0 {
			job = q.jobs[0]
		}
		q.engine.Unlock()
	}
}

func (q *workQueue) idleLocked() bool { return len(q.jobs) == 0 }

// drainLocked waits for the jobs that have been added so far.
func (q *workQueue) drainLocked(site errclass.Site) error {
	if q.idleLocked() {
		return nil
	}
	w := q.engine.Waiter(1)
	q.addLocked(func() {
		q.engine.Lock()
		defer q.engine.Unlock()
		w.Signal()
	})
	err := q.engine.Wait(w, &site)
	if err == nil {
		q.engine.Recycle(w)
	}
	return err
}
