package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/muster-mpi/muster/internal/launch/hostlist"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
)

// A plan is a checked job in which every rank has its program and its host.
type plan struct {
	Job
	settings param.Values
	appOf    []int   // by rank
	nodeOf   []*node // by rank
	universe int
	server   *pmi.Server
	child    *childJob      // nil unless the job is spawned
	load     map[string]int // the ranks of other jobs, by node key

	local *localExecutor
	known map[string]*node  // by hostlist.Host.Key; this machine is ""
	users map[string]string // by hostlist.Host.Key
	nodes []*node           // those in use, in the order of their first ranks
}

// A node is a host of the job.
type node struct {
	executor
	key    string   // in the plan's known
	name   string   // empty for this machine when nothing names it
	info   hostInfo // has one slot until the host is probed
	probed bool
	layout layout // once it is prepared
	index  int    // in the plan's nodes
}

func newPlan(job Job, settings param.Values) (*plan, error) {
	if len(job.Apps) == 0 {
		return nil, errors.New("no program to run")
	}
	for _, app := range job.Apps {
		if err := app.check(); err != nil {
			return nil, err
		}
	}
	if job.Hosts == nil {
		job.Hosts = []hostlist.Host{{}}
	}
	users, err := job.users()
	if err != nil {
		return nil, err
	}
	return &plan{Job: job, settings: settings, local: newLocalExecutor(), known: map[string]*node{}, users: users}, nil
}

// users returns whom to log in as on each host. A host gets one login, however many lists name it.
func (j Job) users() (map[string]string, error) {
	hosts, users := slices.Clone(j.Hosts), map[string]string{}
	for _, app := range j.Apps {
		hosts = append(hosts, app.Hosts...)
	}
	for _, pin := range j.Mapping.Pins {
		hosts = append(hosts, pin.Host)
	}
	for _, h := range hosts {
		user := cmp.Or(users[h.Key()], h.User)
		if h.User != "" && h.User != user {
			return nil, fmt.Errorf("%s has two users, %s and %s", h.Name, user, h.User)
		}
		users[h.Key()] = user
	}
	return users, nil
}

// check refuses an app that cannot start anywhere.
func (a App) check() error {
	if len(a.Argv) == 0 {
		return errors.New("no program to run")
	}
	if a.Count < 0 || a.Count > MaxRanks {
		return fmt.Errorf("cannot run %d ranks: the most is %d", a.Count, MaxRanks)
	}
	_, err := param.Load(a.Env)
	return err
}

// name is what the program is called in messages, and in a copy.
func (a App) name() string {
	path, _ := filepath.Abs(a.Argv[0])
	return cmp.Or(strings.Trim(strings.TrimSuffix(filepath.Base(path), ".go"), "./"), "main")
}

// resolveDir makes Dir absolute, if this host has it.
func (a *App) resolveDir() error {
	if a.Dir == "" {
		return nil
	}
	dir, err := filepath.Abs(a.Dir)
	if err == nil {
		_, err = os.Stat(dir + "/.")
	}
	if err != nil {
		return fmt.Errorf("cannot use working folder %s: %w", a.Dir, errors.Unwrap(err))
	}
	a.Dir = dir
	return nil
}

func (p *plan) node(h hostlist.Host) *node {
	key := h.Key()
	h.User = p.users[key]
	if p.known[key] == nil && (h.Name == "" || h.IsThisMachine()) {
		key = ""
	}
	if p.known[key] == nil {
		p.known[key] = &node{executor: p.local, key: key, name: h.Name, info: hostInfo{Slots: 1}}
		if key != "" {
			p.known[key].executor = &remoteExecutor{remoteParameters: remoteParameters{h, p.Access, p.settings}}
		}
	}
	return p.known[key]
}

// prepare does all that comes before the first rank starts.
func (p *plan) prepare(ctx context.Context, programs *programs) error {
	if err := p.findNodes(ctx); err != nil {
		return err
	}
	size := len(p.appOf)
	if p.StdinRank < 0 || p.StdinRank >= size {
		return fmt.Errorf("standard input cannot go to rank %d: the job has %d ranks", p.StdinRank, size)
	}
	if p.universe != Unlimited && p.universe < size {
		return fmt.Errorf("a universe of %d cannot hold the job's %d ranks", p.universe, size)
	}
	assigned, hostOf := map[*node][]assignedRank{}, make([]int, size)
	for rank, s := range p.nodeOf {
		if assigned[s] == nil {
			s.index, p.nodes = len(p.nodes), append(p.nodes, s)
		}
		assigned[s] = append(assigned[s], assignedRank{rank, p.appOf[rank], p.Mapping.pinOf(rank).Cores})
		hostOf[rank] = s.index
	}
	p.server = pmi.NewServer(hostOf, p.universe)
	programs.portable = slices.ContainsFunc(p.nodes, func(s *node) bool { return s.key != "" })
	for _, n := range p.nodes {
		p.splitIfNeeded(n, len(assigned[n]))
	}
	return forEach(ctx, p.nodes, func(ctx context.Context, s *node) (err error) {
		s.layout, err = s.prepare(ctx, &assignment{
			Apps: slices.Clone(p.Apps), Ranks: assigned[s], Share: len(assigned[s]), Job: p.server.Job(),
			Placement: p.Placement, Grace: param.KillGrace.In(p.settings), FaultTolerant: p.FaultTolerant || p.KeepGoing,
			Spawned: p.distance(), Display: p.Display,
		}, programs)
		return err
	})
}

// findNodes maps the ranks, and makes contact only with hosts that might get one: a host's cores are unknown
// until then, and learning them may change the map.
func (p *plan) findNodes(ctx context.Context) error {
	for {
		err := p.mapRanks()
		wanted := p.nodeOf
		if errors.Is(err, errNoRoom) { // There may be more slots than are known.
			wanted = p.allNodes()
		} else if err != nil {
			return err
		}
		var fresh []*node
		for _, s := range wanted {
			if !s.probed {
				s.probed, fresh = true, append(fresh, s)
			}
		}
		if fresh == nil {
			return err
		}
		err = forEach(ctx, fresh, func(ctx context.Context, s *node) (err error) {
			s.info, err = s.probe(ctx, p.Placement)
			return err
		})
		if err != nil {
			return err
		}
	}
}

func (p *plan) allNodes() (all []*node) {
	for _, s := range p.known {
		all = append(all, s)
	}
	return all
}

// close lets go of every host.
func (p *plan) close() {
	together(p.allNodes(), (*node).close)
	p.local.hook.cancel()
}

// forEach works on a bounded number of nodes at once, and gives up on all at the first failure.
func forEach(ctx context.Context, nodes []*node, work func(context.Context, *node) error) error {
	const atOnce = 64
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	turns := make(chan struct{}, atOnce)
	together(nodes, func(s *node) {
		turns <- struct{}{}
		defer func() { <-turns }()
		if ctx.Err() != nil {
			return
		}
		if err := work(ctx, s); err != nil {
			fail(err)
		}
	})
	return context.Cause(ctx)
}

func together(nodes []*node, work func(*node)) {
	if len(nodes) == 1 {
		work(nodes[0]) // A goroutine would show in the start-up time of a one-host job.
		return
	}
	var all sync.WaitGroup
	for _, s := range nodes {
		all.Go(func() { work(s) })
	}
	all.Wait()
}
