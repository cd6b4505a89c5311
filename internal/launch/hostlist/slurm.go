package hostlist

import (
	"errors"
	"fmt"
	"strings"
)

// ParseSlurm reads an allocation: nodes such as "n[01-03,7],gpu1", and their slots such as "2(x4),1".
func ParseSlurm(nodes, slots string) ([]Host, error) {
	names, err := expandNodes(nodes)
	if err != nil {
		return nil, err
	}
	counts, err := expandCounts(slots)
	if err != nil {
		return nil, err
	}
	if len(counts) != len(names) {
		return nil, fmt.Errorf("%d nodes have %d counts of slots", len(names), len(counts))
	}
	var t merger
	for i, name := range names {
		if !isPlain(name, "") {
			return nil, fmt.Errorf("%.40q is not a host name", name)
		}
		if err := t.add(Host{Name: name, Slots: counts[i]}); err != nil {
			return nil, err
		}
	}
	return t.list(1)
}

var errTooManyNodes = errors.New("more than 16384 nodes, or a name of more than 253 bytes")

func expandNodes(list string) ([]string, error) {
	var names []string
	stems := []string{""} // the names of the current entry, as far as it has been read
	for rest := list + ","; rest != ""; {
		end := strings.IndexAny(rest, "[,")
		literal, endsEntry, numbers := rest[:end], rest[end] == ',', []string{""}
		rest = rest[end+1:]
		if !endsEntry {
			var ranges string
			var closed bool
			ranges, rest, closed = strings.Cut(rest, "]")
			if !closed {
				return nil, errors.New("a bracket is not closed")
			}
			var err error
			if numbers, err = expandRanges(ranges); err != nil {
				return nil, err
			}
		}
		if len(names)+len(stems)*len(numbers) > maxHosts || len(stems[0])+len(literal) > maxName {
			return nil, errTooManyNodes
		}
		var longer []string
		for _, stem := range stems {
			for _, number := range numbers {
				longer = append(longer, stem+literal+number)
			}
		}
		stems = longer
		if endsEntry {
			names, stems = append(names, stems...), []string{""}
		}
	}
	return names, nil
}

// expandRanges keeps leading zeros: "08-10" is 08, 09 and 10.
func expandRanges(ranges string) ([]string, error) {
	const largest, widest = 1 << 30, 20
	var numbers []string
	for span := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, badFirst := parseNumber(from, largest)
		last, badLast := parseNumber(to, largest)
		if badFirst != nil || badLast != nil || first > last || len(from) > widest {
			return nil, fmt.Errorf("%.40q is not a range of numbers", span)
		}
		if len(numbers)+last-first >= maxHosts {
			return nil, errTooManyNodes
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return numbers, nil
}

func expandCounts(list string) ([]int, error) {
	var counts []int
	for entry := range strings.SplitSeq(list, ",") {
		count, times, repeated := strings.Cut(strings.TrimSuffix(entry, ")"), "(x")
		if !repeated {
			times = "1"
		}
		slots, badCount := parseSlots(count)
		nodes, badTimes := parseNumber(times, maxHosts-len(counts))
		if badCount != nil || badTimes != nil {
			return nil, fmt.Errorf("%.40q is not a count of slots such as 2 or 2(x4)", entry)
		}
		for range nodes {
			counts = append(counts, slots)
		}
	}
	return counts, nil
}
