package group

// A Run is Count ranks of one job, Stride apart.
type Run struct{ First, Stride, Count int }

// Runs returns the members' ranks in their job, in a form that is short for most groups. It is nil if they belong to
// several jobs, and must not be changed.
func (g *Group) Runs() []Run { return g.runs.get(g.findRuns) }

func (g *Group) findRuns() []Run {
	runs := []Run{}
	for _, p := range g.Members {
		if p.Job != g.Members[0].Job {
			return nil
		}
		if len(runs) == 0 || !runs[len(runs)-1].extend(p.Rank) {
			runs = append(runs, Run{First: p.Rank, Count: 1})
		}
	}
	return runs
}

func (r *Run) extend(rank int) bool {
	if r.Count == 1 {
		r.Stride = rank - r.First
	}
	if rank != r.First+r.Count*r.Stride {
		return false
	}
	r.Count++
	return true
}

// SpansJobs reports whether the members belong to several jobs.
func (g *Group) SpansJobs() bool { return g.Runs() == nil }
