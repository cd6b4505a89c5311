package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// Status says what each rank is doing, in lines that each follow a line break.
func Status(ctx context.Context, members []Member) string {
	return newRound(members).askDetails(ctx, Question{Places: true}).describe(false)
}

// LastStatus is Status for a job that is about to be ended.
func LastStatus(ctx context.Context, members []Member) string {
	return newRound(members).askDetails(ctx, Question{Places: true, Last: true, Ending: true}).describe(false)
}

// AnnounceEnd lets the ranks of a job that is about to be ended write their CPU profiles.
func AnnounceEnd(ctx context.Context, members []Member) {
	newRound(members).ask(ctx, Question{Glance: true, Ending: true})
}

// A detailedRound is a round with details.
type detailedRound struct {
	round
	calls []Collective // that the ranks have given their EntryState of
}

// askDetails asks twice, since only the first answers tell which collectives are of interest.
func (c round) askDetails(ctx context.Context, q Question) detailedRound {
	const mostCalls = 64
	q.Details = true
	c = c.ask(ctx, q)
	for _, e := range c {
		for _, wait := range e.Snapshot.Waits {
			if call := wait.Collective; call != nil && len(q.Calls) < mostCalls && !slices.Contains(q.Calls, *call) {
				q.Calls = append(q.Calls, *call)
			}
		}
	}
	if q.Calls != nil {
		c = c.ask(ctx, q)
	}
	return detailedRound{c, q.Calls}
}

var stateTexts = [...]string{
	Silent:    "no answer; the process may be stopped, or starved of processor time",
	Unstarted: "has not started MPI",
	Joining:   "starting MPI, which waits for all ranks",
	Exited:    "exited",
	Running:   "running, in no blocking MPI call",
	Finalized: "has finalized MPI",
	Blocked:   "blocked",
}

// A stateGroup is the ranks of a job that are in one state.
type stateGroup struct {
	*entry // the first
	ranks  []int
	lines  []lineRange // of each of its places
}

// describe lists the ranks, those that are not blocked first: they are the likelier cause.
func (in detailedRound) describe(stuck bool) string {
	const mostGroups = 32
	var groups []*stateGroup
	byText, reasons := map[string]*stateGroup{}, map[string]string{}
	for i := range in.round {
		e := &in.round[i]
		// Ranks in one loop are seldom on the same line of it, so that line is left out of the comparison.
		text := fmt.Sprint(e.Job, e.Snapshot.State, in.stateOf(e, nil, stuck, reasons))
		g := byText[text]
		if g == nil {
			g = &stateGroup{entry: e, lines: make([]lineRange, len(e.Snapshot.Places))}
			byText[text], groups = g, append(groups, g)
		}
		g.ranks = append(g.ranks, e.Rank)
		for i, place := range e.Snapshot.Places[:min(len(e.Snapshot.Places), len(g.lines))] {
			g.lines[i].add(place)
		}
	}
	slices.SortStableFunc(groups, func(a, b *stateGroup) int { return cmp.Compare(a.Snapshot.shownState(), b.Snapshot.shownState()) })

	var text strings.Builder
	left := len(in.round)
	for _, g := range groups[:min(len(groups), mostGroups)] {
		fmt.Fprintf(&text, "\n  %s: %s", ofJob(ranksOf(g.ranks), g.Job), in.stateOf(g.entry, g.lines, stuck, reasons))
		left -= len(g.ranks)
	}
	if left > 0 {
		fmt.Fprintf(&text, "\n  and %d more ranks", left)
	}
	return text.String()
}

func ofJob(ranks Ranks, job int) string {
	if job > 0 {
		return fmt.Sprint(ranks, " of spawned job ", job)
	}
	return ranks.String()
}

// shownState is Running for a rank that runs beside a goroutine or thread that is blocked.
func (s *Snapshot) shownState() State {
	if s.State == Blocked && s.runs() {
		return Running
	}
	return s.State
}

// stateOf keeps in known what it finds out about collectives, which is the same for all their ranks.
func (in detailedRound) stateOf(e *entry, ranges []lineRange, stuck bool, known map[string]string) string {
	s := &e.Snapshot
	var lines, asides []string
	for i, place := range s.Places {
		var r lineRange
		if i < len(ranges) {
			r = ranges[i]
		}
		if place.Runs || s.State != Blocked {
			lines = append(lines, place.describe(r))
		} else {
			asides = append(asides, "also "+place.describe(r))
		}
	}
	if s.State == Finalized || len(lines)+len(s.Waits) == 0 {
		lines = slices.Insert(lines, 0, stateTexts[s.State])
	}
	for _, wait := range s.Waits {
		line, reason := wait.What, ""
		if where := whereOf(wait.Source, wait.Within); where != "" {
			line += ", " + where
		}
		if wait.Claim != nil {
			reason = in.holders(e.Job, wait.Claim)
		} else if wait.Collective != nil {
			key := fmt.Sprint(e.Job, *wait.Collective, wait.Members)
			if _, found := known[key]; !found {
				known[key] = in.missingRanks(e.Job, &wait, stuck)
			}
			reason = known[key]
		}
		if reason == "" && wait.Peers != "" {
			reason = "waits for " + wait.Peers
		}
		lines = append(lines, strings.TrimSuffix(line+": "+reason, ": "))
	}
	return strings.Join(slices.Concat(lines, s.Notes, asides), "\n      ")
}

func (in detailedRound) ranksWhere(job int, holds func(*entry) bool) Ranks {
	var ranks []int
	for i := range in.round {
		if e := &in.round[i]; e.Job == job && holds(e) {
			ranks = append(ranks, e.Rank)
		}
	}
	return ranksOf(ranks)
}

func (in detailedRound) holders(job int, claim *Lock) string {
	text := "waits for the lock of " + claim.Targets.String()
	holders := in.ranksWhere(job, func(e *entry) bool {
		return slices.ContainsFunc(e.Snapshot.Locks, func(l Lock) bool { return l.Window == claim.Window && l.Targets.overlaps(claim.Targets) })
	})
	if holders == nil {
		return text
	}
	return text + ", which " + holders.with("holds", "hold")
}

// missingRanks says who keeps a collective from ending, or returns "".
func (in detailedRound) missingRanks(job int, wait *Wait, stuck bool) string {
	place := slices.Index(in.calls, *wait.Collective)
	members := func(entryState EntryState) Ranks {
		return in.ranksWhere(job, func(e *entry) bool {
			has := Unknown
			if all := e.Snapshot.EntryStates; place >= 0 && place < len(all) {
				has = all[place]
			}
			return has == entryState && wait.Members.Has(e.Rank)
		})
	}
	switch absent, freed := members(Absent), members(Freed); {
	case absent != nil:
		return absent.with("has", "have") + " not entered it"
	case freed != nil:
		return freed.with("no longer has", "no longer have") + " the " + string(wait.Kind)
	case stuck && members(Unknown) == nil && !wait.RemoteJobs:
		return "no rank is missing, so they differ in the call or its root"
	}
	return ""
}

func (in detailedRound) bufferingHint() string {
	switch {
	case !in.any(func(s *Snapshot) bool {
		return slices.ContainsFunc(s.Waits, func(w Wait) bool { return w.StandardSend })
	}):
		return ""
	case in.policy().Checking:
		return "\n  The checker buffers no send. If the program ends without it, it works only because sends are buffered."
	}
	return "\n  A send may wait for its receive: only small messages are buffered, and only so many."
}
