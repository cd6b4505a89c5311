package session

import (
	"slices"

	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/wire"
)

// A rank needs the cards of its own host's ranks, and of the others only who shares a host. They are exchanged in
// groups, which are the hosts of the launcher's process mapping:
//
//  1. Every rank publishes its card.
//  2. The first rank of each group publishes the group's cards as one value, and a summary of its hosts.
//  3. Rank 0 publishes the layout, which it joins from the summaries.
//  4. Every rank fetches the layout, and the cards of the groups that have a rank on its host.
//
// So the mapping is only a hint. If it is wrong, as for containers or two names of one host, or if there is none, step
// 4 fetches more groups.
const cardKey, groupKey, summaryKey, layoutKey = "muster-card", "muster-group", "muster-summary", "muster-layout"

// A roster is what a rank learns about its job at start-up.
type roster struct {
	layout
	hostOf     []int  // by rank
	neighbours []int  // the ranks of this host, in order
	cards      []card // theirs
}

func (r *roster) oneHost() bool { return len(r.neighbours) == len(r.hostOf) }

type summary struct {
	Hosts     []string // by member, or one for all
	Resumable bool     // all members are
}

type layout struct {
	Job       string // The launcher's name for the job is the same for two programs that a script runs in turn.
	Mapping   string
	Resumable bool // all ranks are
}

// groups divide the ranks of a job. They count from 0 in the order of their leaders.
type groups struct {
	of      []int // by rank
	leaders []int
}

func groupsOf(launcher *pmi.Client) groups {
	const guessedSize = 32
	g := groups{of: launcher.Layout()}
	for rank := len(g.of); rank < launcher.Size(); rank++ {
		g.of = append(g.of, rank/guessedSize)
	}
	for rank, group := range g.of {
		if group == len(g.leaders) {
			g.leaders = append(g.leaders, rank)
		}
	}
	return g
}

// each calls visit with every rank, its group and its place in that, until there is an error.
func (g groups) each(visit func(rank, group, member int) error) error {
	seen := make([]int, len(g.leaders))
	for rank, group := range g.of {
		if err := visit(rank, group, seen[group]); err != nil {
			return err
		}
		seen[group]++
	}
	return nil
}

// An exchange is one rank's part in the steps above.
type exchange struct {
	launcher *pmi.Client
	groups
	cards map[int][]card // by group: those that the rank has
}

func exchangeCards(launcher *pmi.Client, own card) (r roster, err error) {
	if err := publish(launcher, cardKey, own, true); err != nil {
		return r, err
	}
	e := exchange{launcher, groupsOf(launcher), map[int][]card{}}
	self := launcher.Rank()
	var ours summary
	if self == e.leaders[e.of[self]] {
		if ours, err = e.publishGroup(own); err != nil {
			return r, err
		}
	}
	if len(e.leaders) > 1 {
		if err := publish(launcher, summaryKey, ours, self != 0 && ours.Hosts != nil); err != nil {
			return r, err
		}
	}
	if self == 0 {
		if r.layout, err = e.joinSummaries(ours); err != nil {
			return r, err
		}
	}
	if err = publish(launcher, layoutKey, r.layout, self == 0); err == nil && self != 0 {
		err = fetch(launcher, 0, layoutKey, &r.layout)
	}
	if err == nil {
		err = e.fetchNeighbours(&r)
	}
	return r, err
}

func (e exchange) publishGroup(own card) (summary, error) {
	self := e.launcher.Rank()
	cards, s := []card{own}, summary{[]string{own.Host}, own.Resumable}
	for rank := self + 1; rank < len(e.of); rank++ {
		if e.of[rank] != e.of[self] {
			continue
		}
		var c card
		if err := fetch(e.launcher, rank, cardKey, &c); err != nil {
			return s, err
		}
		cards, s.Hosts, s.Resumable = append(cards, c), append(s.Hosts, c.Host), s.Resumable && c.Resumable
	}
	if !slices.ContainsFunc(s.Hosts, func(host string) bool { return host != own.Host }) {
		s.Hosts = s.Hosts[:1]
	}
	e.cards[e.of[self]] = cards
	return s, e.launcher.Put(groupKey, wire.Marshal(cards))
}

func (e exchange) joinSummaries(own summary) (layout, error) {
	l := layout{Job: newJobName(), Resumable: own.Resumable}
	summaries := append(make([]summary, 0, len(e.leaders)), own)
	for _, leader := range e.leaders[1:] {
		var s summary
		if err := fetch(e.launcher, leader, summaryKey, &s); err != nil {
			return l, err
		}
		summaries, l.Resumable = append(summaries, s), l.Resumable && s.Resumable
	}
	hostOf, numbers := make([]int, len(e.of)), map[string]int{}
	err := e.each(func(rank, group, member int) error {
		hosts := summaries[group].Hosts
		if len(hosts) == 0 {
			return wire.ErrVersion
		}
		host := hosts[min(member, len(hosts)-1)]
		if _, seen := numbers[host]; !seen {
			numbers[host] = len(numbers)
		}
		hostOf[rank] = numbers[host]
		return nil
	})
	l.Mapping = pmi.FormatMapping(hostOf)
	return l, err
}

func (e exchange) fetchNeighbours(r *roster) error {
	if r.hostOf = pmi.ParseMapping(r.Mapping, len(e.of)); r.hostOf == nil {
		return wire.ErrVersion
	}
	here := r.hostOf[e.launcher.Rank()]
	return e.each(func(rank, group, member int) error {
		if r.hostOf[rank] != here {
			return nil
		}
		if e.cards[group] == nil {
			var cards []card
			if err := fetch(e.launcher, e.leaders[group], groupKey, &cards); err != nil {
				return err
			}
			e.cards[group] = cards
		}
		if member >= len(e.cards[group]) {
			return wire.ErrVersion
		}
		r.neighbours, r.cards = append(r.neighbours, rank), append(r.cards, e.cards[group][member])
		return nil
	})
}

// publish is a barrier, after which all can fetch the value if the caller has one.
func publish[T any](launcher *pmi.Client, key string, value T, has bool) error {
	if has {
		if err := launcher.Put(key, wire.Marshal(value)); err != nil {
			return err
		}
	}
	return launcher.Barrier()
}

func fetch[T any](launcher *pmi.Client, owner int, key string, value *T) error {
	data, err := launcher.Get(owner, key)
	if err != nil {
		return err
	}
	return wire.Unmarshal(data, value)
}
