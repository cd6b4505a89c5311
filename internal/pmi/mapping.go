package pmi

import (
	"fmt"
	"strings"
)

// FormatMapping returns the process mapping of the number of each rank's host. Its length does not depend on the size
// of a job that is placed regularly.
func FormatMapping(hostOf []int) string {
	whole, repeating := formatBlocks(hostOf), formatBlocks(hostOf[:period(hostOf)])
	if len(repeating) < len(whole) {
		return repeating
	}
	return whole
}

func formatBlocks(hostOf []int) string {
	type block struct{ first, hosts, ranks int }
	var blocks []block
	for len(hostOf) > 0 {
		host, run := hostOf[0], 1
		for run < len(hostOf) && hostOf[run] == host {
			run++
		}
		hostOf = hostOf[run:]
		if last := len(blocks) - 1; last >= 0 && blocks[last] == (block{host - blocks[last].hosts, blocks[last].hosts, run}) {
			blocks[last].hosts++
		} else {
			blocks = append(blocks, block{host, 1, run})
		}
	}
	mapping := []byte("(vector")
	for _, b := range blocks {
		mapping = fmt.Appendf(mapping, ",(%d,%d,%d)", b.first, b.hosts, b.ranks)
	}
	return string(mapping) + ")"
}

// period returns the length of the shortest start of s that gives s when repeated, by Knuth, Morris and Pratt's table.
func period(s []int) int {
	border := make([]int, len(s)+1) // by length: that of the longest proper start that is also the end
	for i := 1; i < len(s); i++ {
		k := border[i]
		for k > 0 && s[i] != s[k] {
			k = border[k]
		}
		if s[i] == s[k] {
			border[i+1] = k + 1
		}
	}
	return len(s) - border[len(s)]
}

// ParseMapping reads a process mapping, such as (vector,(0,2,4)): blocks of first host, hosts and ranks on each, which
// repeat until all ranks are placed. It returns nil for any other text.
func ParseMapping(mapping string, size int) []int {
	list, isVector := strings.CutPrefix(mapping, "(vector,")
	list, isClosed := strings.CutSuffix(list, "))")
	if !isVector || !isClosed {
		return nil
	}
	hostOf := make([]int, 0, size)
	for block := range strings.SplitSeq(list, "),") {
		var first, hosts, ranks int
		if _, err := fmt.Sscanf(block, "(%d,%d,%d", &first, &hosts, &ranks); err != nil || hosts < 1 || ranks < 1 {
			return nil
		}
		for i := 0; i/ranks < hosts && len(hostOf) < size; i++ {
			hostOf = append(hostOf, first+i/ranks)
		}
	}
	for i := 0; len(hostOf) < size; i++ {
		hostOf = append(hostOf, hostOf[i])
	}
	return renumber(hostOf)
}

// renumber counts hosts in the order of their first ranks.
func renumber(hostOf []int) []int {
	numbers := map[int]int{}
	for rank, host := range hostOf {
		if _, seen := numbers[host]; !seen {
			numbers[host] = len(numbers)
		}
		hostOf[rank] = numbers[host]
	}
	return hostOf
}
