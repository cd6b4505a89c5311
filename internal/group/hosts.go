package group

import "slices"

// Hosts says which members of a group share a host. Hosts are numbered in order of their lowest ranks, the leaders.
// Nothing in it may be changed.
type Hosts struct {
	Order   []int // the ranks, host by host
	Starts  []int // of each host in Order, and then its length
	Leaders []int
	HostOf  []int
	Largest int  // number of ranks on a host
	InRuns  bool // each host's ranks are consecutive

	roundRobin cached[[]int]
}

// Hosts returns the group's host layout.
func (g *Group) Hosts() *Hosts { return g.hosts.get(g.layOut) }

func (g *Group) layOut() *Hosts {
	h := &Hosts{Order: make([]int, g.Size()), HostOf: make([]int, g.Size()), InRuns: true}
	numbers, sizes := map[string]int{}, []int{}
	for rank, p := range g.Members {
		host, known := numbers[p.Host]
		if !known {
			host, numbers[p.Host] = h.Count(), h.Count()
			h.Leaders, sizes = append(h.Leaders, rank), append(sizes, 0)
		}
		h.HostOf[rank], h.InRuns = host, h.InRuns && host == h.Count()-1
		sizes[host]++
	}
	h.Starts = make([]int, h.Count()+1)
	for host, size := range sizes {
		h.Starts[host+1], h.Largest = h.Starts[host]+size, max(h.Largest, size)
	}
	placed := make([]int, h.Count())
	for rank, host := range h.HostOf {
		h.Order[h.Starts[host]+placed[host]] = rank
		placed[host]++
	}
	return h
}

// Count returns the number of hosts.
func (h *Hosts) Count() int { return len(h.Leaders) }

// Beside returns the ranks on a rank's host, in order and with itself.
func (h *Hosts) Beside(rank int) []int {
	host := h.HostOf[rank]
	return h.Order[h.Starts[host]:h.Starts[host+1]]
}

// RoundRobin returns the first rank of each host, then the second of each, and so on.
func (h *Hosts) RoundRobin() []int {
	return h.roundRobin.get(func() []int {
		turns, placed := make([][]int, h.Largest), make([]int, h.Count())
		for rank, host := range h.HostOf {
			turns[placed[host]] = append(turns[placed[host]], rank)
			placed[host]++
		}
		return slices.Concat(turns...)
	})
}
