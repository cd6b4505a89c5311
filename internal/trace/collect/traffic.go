package collect

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/muster-mpi/muster/internal/trace"
)

const (
	maxBlocks = 8
	maxPairs  = 5
)

// traffic is who sent how much to whom in one job. Its size does not depend on the job's.
type traffic struct {
	size, block int // the ranks of the job, and of a row or column
	total       trace.Volume
	bytes       [maxBlocks][maxBlocks]int64
	toOtherJobs int64  // bytes to other jobs
	heaviest    []pair // the heaviest first
}

type pair struct {
	from, to address
	bytes    int64
}

func newTraffic(size int) traffic {
	return traffic{size: size, block: (size + maxBlocks - 1) / maxBlocks}
}

// add reports false for a peer that cannot exist.
func (t *traffic) add(from, to address, record *trace.Record) bool {
	switch {
	case to.job != from.job:
		t.toOtherJobs += record.Bytes
	case uint(to.rank) >= uint(t.size) || from.rank >= t.size:
		return false
	default:
		t.bytes[from.rank/t.block][to.rank/t.block] += record.Bytes
	}
	t.total.Add(trace.Volume{Messages: record.Count, Bytes: record.Bytes})
	// Totals only grow, so a pair that is dropped here is back with its next record if it belongs.
	t.heaviest = slices.DeleteFunc(t.heaviest, func(p pair) bool { return p.from == from && p.to == to })
	t.heaviest = append(t.heaviest, pair{from, to, record.Total})
	slices.SortFunc(t.heaviest, func(a, b pair) int {
		return cmp.Or(cmp.Compare(b.bytes, a.bytes), a.from.rank-b.from.rank, a.to.rank-b.to.rank)
	})
	t.heaviest = t.heaviest[:min(len(t.heaviest), maxPairs)]
	return true
}

func (t *traffic) label(block int) string {
	first, last := block*t.block, min((block+1)*t.block, t.size)-1
	if first == last {
		return strconv.Itoa(first)
	}
	return fmt.Sprintf("%d-%d", first, last)
}

func (t *traffic) report(w io.Writer) {
	fmt.Fprintf(w, "\nSent: %s in %d messages", bytesText(t.total.Bytes), t.total.Messages)
	if t.toOtherJobs > 0 {
		fmt.Fprintf(w, ", %s of it to other jobs", bytesText(t.toOtherJobs))
	}
	fmt.Fprintln(w)
	if t.total.Bytes == 0 {
		return
	}
	blocks := (t.size + t.block - 1) / t.block
	rows := [][]string{{`From \ to`}}
	for from := range blocks {
		rows[0] = append(rows[0], t.label(from))
		row := []string{t.label(from)}
		for _, bytes := range t.bytes[from][:blocks] {
			cell := "-"
			if bytes > 0 {
				cell = bytesText(bytes)
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	printTable(w, rows)
	if t.block > 1 || t.toOtherJobs > 0 {
		rows = [][]string{{"Heaviest pairs", "Sent"}}
		for _, p := range t.heaviest {
			rows = append(rows, []string{fmt.Sprintf("rank %d to rank %d", p.from.rank, p.to.rank), bytesText(p.bytes)})
		}
		fmt.Fprintln(w)
		printTable(w, rows)
	}
}
