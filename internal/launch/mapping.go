package launch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/launch/hostlist"
)

// An Order is a way to go through the slots of several hosts.
type Order string

// The orders.
const (
	BySlot Order = "slot" // all of one host, then the next
	ByNode Order = "node" // one of each host in turn
)

// A Mapping says which host each rank runs on. When all slots are taken, they are gone through again.
type Mapping struct {
	MapBy  Order // decides how many ranks each host gets; empty for BySlot
	RankBy Order // decides their numbers; empty for the same as MapBy
	Strict bool  // refuse more ranks than slots

	Pins       []hostlist.Pin // if set, places the ranks one by one, instead
	RepeatPins bool           // go through Pins again if there are more ranks
}

// A nodeSlots is the room that one list of hosts has on a node.
type nodeSlots struct {
	node        *node
	slots, most int // most is 0 for no limit
	used        int
}

// A slotPool hands out the slots of one list of hosts.
type slotPool struct {
	nodes         []nodeSlots
	cursor, round int
}

func (p *slotPool) slots() (sum int) {
	for _, v := range p.nodes {
		sum += v.slots
	}
	return sum
}

var errNoRoom = errors.New("too many ranks")

// take returns the index of the next rank's node.
func (p *slotPool) take(m Mapping) (int, error) {
	for {
		full := true
		for step := range p.nodes {
			i := (p.cursor + step) % len(p.nodes)
			v := &p.nodes[i]
			if v.most > 0 && v.used >= v.most {
				continue
			}
			full = false
			if v.used < (p.round+1)*v.slots {
				v.used, p.cursor = v.used+1, i
				if m.MapBy == ByNode {
					p.cursor++
				}
				return i, nil
			}
		}
		if full {
			return 0, fmt.Errorf("%w for the max_slots of the hosts", errNoRoom)
		}
		if m.Strict {
			return 0, fmt.Errorf("%w for %d slots, and oversubscribing is forbidden", errNoRoom, p.slots())
		}
		p.cursor, p.round = 0, p.round+1
	}
}

// place returns the nodes of the next count ranks.
func (p *slotPool) place(m Mapping, count int) ([]*node, error) {
	type slot struct{ nodeSlots, turn int }
	taken, turns := make([]slot, count), map[int]int{}
	for rank := range taken {
		i, err := p.take(m)
		if err != nil {
			return nil, err
		}
		taken[rank] = slot{i, turns[i]}
		turns[i]++
	}
	if m.RankBy != "" && m.RankBy != cmp.Or(m.MapBy, BySlot) {
		slices.SortStableFunc(taken, func(a, b slot) int {
			if m.RankBy == ByNode && a.turn != b.turn {
				return a.turn - b.turn
			}
			return a.nodeSlots - b.nodeSlots
		})
	}
	nodes := make([]*node, count)
	for rank, s := range taken {
		nodes[rank] = p.nodes[s.nodeSlots].node
	}
	return nodes, nil
}

// mapRanks gives each rank its app and node, by what is known of the hosts so far.
func (p *plan) mapRanks() error {
	common := p.newSlotPool(p.Hosts)
	pools := make([]*slotPool, len(p.Apps))
	for i, app := range p.Apps {
		pools[i] = common
		if app.Hosts != nil && p.Mapping.Pins == nil {
			pools[i] = p.newSlotPool(app.Hosts)
		}
	}
	counts, err := p.countRanks(pools)
	if err != nil {
		return err
	}
	p.appOf, p.nodeOf = nil, nil
	for i, count := range counts {
		var nodes []*node
		if p.Mapping.Pins != nil {
			nodes, err = p.placePinned(len(p.appOf), count)
		} else {
			nodes, err = pools[i].place(p.Mapping, count)
		}
		if err != nil {
			return err
		}
		p.appOf, p.nodeOf = append(p.appOf, slices.Repeat([]int{i}, count)...), append(p.nodeOf, nodes...)
	}
	p.universe = cmp.Or(p.Universe, max(len(p.appOf), common.slots()))
	return nil
}

func (p *plan) newSlotPool(hosts []hostlist.Host) *slotPool {
	var nodes []nodeSlots
	for _, h := range hosts {
		v := nodeSlots{node: p.node(h), slots: h.Slots, most: h.MaxSlots}
		v.used = p.load[v.node.key]
		switch {
		case p.Placement.Slots > 0 && p.Placement.SlotsPer == "":
			v.slots = p.Placement.Slots
		case p.Placement.Slots > 0 || h.Slots == 0:
			v.slots = v.node.info.Slots
		}
		if v.most > 0 {
			v.slots = min(v.slots, v.most)
		}
		nodes = append(nodes, v)
	}
	return &slotPool{nodes: nodes}
}

// countRanks gives an app without a count the slots that the others leave in its pool.
func (p *plan) countRanks(pools []*slotPool) ([]int, error) {
	asked, open := map[*slotPool]int{}, map[*slotPool]int{}
	for i, app := range p.Apps {
		asked[pools[i]] += app.Count
		if app.Count == 0 {
			open[pools[i]]++
		}
	}
	counts, size := make([]int, len(p.Apps)), 0
	for i, app := range p.Apps {
		if open[pools[i]] > 1 {
			return nil, errors.New("several programs have no count of ranks: give -n for all but one")
		}
		counts[i] = app.Count
		if app.Count == 0 {
			counts[i] = max(cmp.Or(len(p.Mapping.Pins), pools[i].slots())-asked[pools[i]], 1)
		}
		size += counts[i]
	}
	if size > MaxRanks {
		return nil, fmt.Errorf("cannot run %d ranks: the most is %d", size, MaxRanks)
	}
	return counts, nil
}

func (p *plan) placePinned(first, count int) ([]*node, error) {
	if first+count > len(p.Mapping.Pins) && !p.Mapping.RepeatPins {
		return nil, fmt.Errorf("the rankfile does not place rank %d", len(p.Mapping.Pins))
	}
	nodes := make([]*node, count)
	for i := range nodes {
		nodes[i] = p.node(p.Mapping.pinOf(first + i).Host)
	}
	return nodes, nil
}

func (m Mapping) pinOf(rank int) hostlist.Pin {
	if m.Pins == nil {
		return hostlist.Pin{}
	}
	return m.Pins[rank%len(m.Pins)]
}
