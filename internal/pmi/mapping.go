package pmi

import (
	"fmt"
	"strings"
)

// parseMapping reads a process mapping, such as (vector,(0,2,4)): blocks of first host, hosts and ranks on each, which
// repeat until all ranks are placed. It returns nil for any other text.
func parseMapping(mapping string, size int) []int {
	list, isVector := strings.CutPrefix(mapping, "(vector,")
	list, isClosed := strings.CutSuffix(list, "))")
	if !isVector || !isClosed {
		return nil
	}
	var hostOf []int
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
