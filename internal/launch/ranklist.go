package launch

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/param"
)

// A rankList lists the ranks of a tree's jobs, for asking what they are doing. Any goroutine may use it.
type rankList struct {
	mu      sync.Mutex
	members []diagnose.Member
}

func (r *rankList) add(m diagnose.Member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members = append(r.members, m)
}

func (r *rankList) remove(job int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members = slices.DeleteFunc(r.members, func(m diagnose.Member) bool { return m.Job == job })
}

func (r *rankList) list() []diagnose.Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(r.members), func(a, b diagnose.Member) int { return cmp.Compare(a.Job, b.Job) })
}

// status says what the ranks of the tree are doing, in lines that each follow a line break.
func (s *supervisor) status(ctx context.Context) string {
	return diagnose.Status(ctx, s.tree.ranks.list())
}

// lastStatus is status for a job that is about to be ended.
func (s *supervisor) lastStatus(ctx context.Context) string {
	return diagnose.LastStatus(ctx, s.tree.ranks.list())
}

// saveProfiles comes before a signal that would leave the ranks' CPU profiles empty.
func (s *supervisor) saveProfiles() {
	profiled := func(a App) bool {
		settings, _ := param.Load(slices.Concat(os.Environ(), a.Env)) // The ranks report a bad setting.
		return param.CPUProfile.In(settings) != ""
	}
	if slices.ContainsFunc(s.Apps, profiled) {
		diagnose.AnnounceEnd(context.Background(), s.tree.ranks.list())
	}
}
