package collect

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// usage is the calls of one name.
type usage struct{ count, time int64 }

func (u usage) plus(more usage) usage { return usage{u.count + more.count, u.time + more.time} }

// Report prints the statistics of each job.
func (c *Collector) Report(w io.Writer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range c.jobs {
		ranks := j.reportedRanks()
		if len(ranks) == 0 {
			continue
		}
		title := j.label.on("Statistics")
		longest := slices.MaxFunc(ranks, by((*rank).lifetime)).lifetime()
		fmt.Fprintf(w, "\n%s: %d of %d ranks reported, over %s\n\n", title, len(ranks), len(j.ranks), timeText(longest))
		reportCalls(w, ranks)
		reportBalance(w, ranks, longest)
		j.traffic.report(w)
	}
}

func (r *rank) lifetime() int64 { return r.alive - r.started }
func (r *rank) outside() int64  { return r.lifetime() - r.inside }

func by(measure func(*rank) int64) func(a, b *rank) int {
	return func(a, b *rank) int { return cmp.Compare(measure(a), measure(b)) }
}

func sum(ranks []*rank, measure func(*rank) int64) (total int64) {
	for _, r := range ranks {
		total += measure(r)
	}
	return total
}

func reportCalls(w io.Writer, ranks []*rank) {
	const maxNames = 15
	totals := map[string]usage{}
	for _, r := range ranks {
		for name, used := range r.calls {
			totals[name] = totals[name].plus(used)
		}
	}
	names := slices.SortedFunc(maps.Keys(totals), func(a, b string) int {
		return cmp.Or(cmp.Compare(totals[b].time, totals[a].time), cmp.Compare(a, b))
	})
	lifetimes := sum(ranks, (*rank).lifetime)
	row := func(name string, u usage) []string {
		return []string{name, strconv.FormatInt(u.count, 10), timeText(u.time), share(u.time, lifetimes), timeText(u.time / max(u.count, 1))}
	}
	rows := [][]string{{"Call", "Count", "Time", "Share", "Per call", "Least at a rank", "Most at a rank"}}
	for _, name := range names[:min(len(names), maxNames)] {
		spent := func(r *rank) int64 { return r.calls[name].time }
		at := func(r *rank) string { return fmt.Sprintf("%s (%d)", timeText(spent(r)), r.rank) }
		callers := slices.DeleteFunc(slices.Clone(ranks), func(r *rank) bool { return r.calls[name] == usage{} })
		if len(callers) > 0 {
			rows = append(rows, append(row(name, totals[name]), at(slices.MinFunc(callers, by(spent))), at(slices.MaxFunc(callers, by(spent)))))
		}
	}
	if len(names) > maxNames {
		var rest usage
		for _, name := range names[maxNames:] {
			rest = rest.plus(totals[name])
		}
		rows = append(rows, append(row(fmt.Sprintf("%d others", len(names)-maxNames), rest), ""))
	}
	printTable(w, rows)
}

// reportBalance lists the ranks that compute longest first, since the others wait for those.
func reportBalance(w io.Writer, ranks []*rank, longest int64) {
	const atEachEnd = 4
	ranks = slices.Clone(ranks)
	slices.SortStableFunc(ranks, by(func(r *rank) int64 { return -r.outside() }))
	groups := slices.Collect(slices.Chunk(ranks, 1))
	if tail := len(ranks) - atEachEnd; tail > atEachEnd+1 {
		groups = slices.Concat(groups[:atEachEnd], [][]*rank{ranks[atEachEnd:tail]}, groups[tail:])
	}
	rows := [][]string{{"Rank", "Outside MPI", "In MPI", "Share in MPI"}}
	for _, group := range groups {
		label, n := strconv.Itoa(group[0].rank), int64(len(group))
		if n > 1 {
			label = fmt.Sprintf("mean of %d others", n)
		}
		outside, all := sum(group, (*rank).outside), sum(group, (*rank).lifetime)
		rows = append(rows, []string{label, timeText(outside / n), timeText((all - outside) / n), share(all-outside, all)})
	}
	fmt.Fprintln(w)
	printTable(w, rows)
	if len(ranks) > 1 {
		excess := ranks[0].outside() - sum(ranks, (*rank).outside)/int64(len(ranks))
		fmt.Fprintf(w, "Imbalance: rank %d is outside MPI %s longer than the mean, which is %s of the run\n",
			ranks[0].rank, timeText(excess), share(excess, longest))
	}
}

func printTable(w io.Writer, rows [][]string) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // There is nowhere else to say that standard error has failed.
}

func share(part, whole int64) string {
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(max(whole, 1)))
}

func timeText(nanoseconds int64) string { return scaled(nanoseconds, 1000, "ns", "µs", "ms", "s") }
func bytesText(bytes int64) string      { return scaled(bytes, 1024, "B", "KiB", "MiB", "GiB", "TiB") }

// scaled gives three digits or more, in the largest unit that fits.
func scaled(n int64, step float64, units ...string) string {
	value, unit := float64(n), 0
	for ; value >= step && unit < len(units)-1; unit++ {
		value /= step
	}
	decimals := 0
	for limit := 100.0; unit > 0 && value < limit && decimals < 2; limit /= 10 {
		decimals++
	}
	return fmt.Sprintf("%.*f %s", decimals, value, units[unit])
}
