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

// A vacancy is the room that one list of hosts has on a station.
type vacancy struct {
	station     *station
	slots, most int // most is 0 for no limit
	used        int
}

// A pool hands out the slots of one list of hosts.
type pool struct {
	vacancies     []vacancy
	cursor, round int
}

func (p *pool) slots() (sum int) {
	for _, v := range p.vacancies {
		sum += v.slots
	}
	return sum
}

var errNoRoom = errors.New("too many ranks")

// take returns the index of the next rank's vacancy.
func (p *pool) take(m Mapping) (int, error) {
	for {
		full := true
		for step := range p.vacancies {
			i := (p.cursor + step) % len(p.vacancies)
			v := &p.vacancies[i]
			if v.most > 0 && v.used >= v.most {
				continue
			}
			if full = false; v.used < (p.round+1)*v.slots {
				if v.used, p.cursor = v.used+1, i; m.MapBy == ByNode {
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

// place returns the stations of the next count ranks.
func (p *pool) place(m Mapping, count int) ([]*station, error) {
	type seat struct{ vacancy, turn int }
	seats, turns := make([]seat, count), map[int]int{}
	for rank := range seats {
		i, err := p.take(m)
		if err != nil {
			return nil, err
		}
		seats[rank] = seat{i, turns[i]}
		turns[i]++
	}
	if m.RankBy != "" && m.RankBy != cmp.Or(m.MapBy, BySlot) {
		slices.SortStableFunc(seats, func(a, b seat) int {
			if m.RankBy == ByNode && a.turn != b.turn {
				return a.turn - b.turn
			}
			return a.vacancy - b.vacancy
		})
	}
	stations := make([]*station, count)
	for rank, s := range seats {
		stations[rank] = p.vacancies[s.vacancy].station
	}
	return stations, nil
}

// mapRanks gives each rank its app and station, by what is known of the hosts so far.
func (p *plan) mapRanks() error {
	common := p.newPool(p.Hosts)
	pools := make([]*pool, len(p.Apps))
	for i, app := range p.Apps {
		if pools[i] = common; app.Hosts != nil && p.Mapping.Pins == nil {
			pools[i] = p.newPool(app.Hosts)
		}
	}
	counts, err := p.countRanks(pools)
	if err != nil {
		return err
	}
	p.appOf, p.stationOf = nil, nil
	for i, count := range counts {
		var stations []*station
		if p.Mapping.Pins != nil {
			stations, err = p.placePinned(len(p.appOf), count)
		} else {
			stations, err = pools[i].place(p.Mapping, count)
		}
		if err != nil {
			return err
		}
		p.appOf, p.stationOf = append(p.appOf, slices.Repeat([]int{i}, count)...), append(p.stationOf, stations...)
	}
	p.universe = cmp.Or(p.Universe, max(len(p.appOf), common.slots()))
	return nil
}

func (p *plan) newPool(hosts []hostlist.Host) *pool {
	var vacancies []vacancy
	for _, h := range hosts {
		v := vacancy{station: p.station(h), slots: h.Slots, most: h.MaxSlots}
		v.used = p.load[v.station.key]
		switch {
		case p.Placement.Slots > 0 && p.Placement.SlotsPer == "":
			v.slots = p.Placement.Slots
		case p.Placement.Slots > 0 || h.Slots == 0:
			v.slots = v.station.slots
		}
		if v.most > 0 {
			v.slots = min(v.slots, v.most)
		}
		vacancies = append(vacancies, v)
	}
	return &pool{vacancies: vacancies}
}

// countRanks gives an app without a count the slots that the others leave in its pool.
func (p *plan) countRanks(pools []*pool) ([]int, error) {
	asked, open := map[*pool]int{}, map[*pool]int{}
	for i, app := range p.Apps {
		if asked[pools[i]] += app.Count; app.Count == 0 {
			open[pools[i]]++
		}
	}
	counts, size := make([]int, len(p.Apps)), 0
	for i, app := range p.Apps {
		if open[pools[i]] > 1 {
			return nil, errors.New("several programs have no count of ranks: give -n for all but one")
		}
		if counts[i] = app.Count; app.Count == 0 {
			counts[i] = max(cmp.Or(len(p.Mapping.Pins), pools[i].slots())-asked[pools[i]], 1)
		}
		size += counts[i]
	}
	if size > MaxRanks {
		return nil, fmt.Errorf("cannot run %d ranks: the most is %d", size, MaxRanks)
	}
	return counts, nil
}

func (p *plan) placePinned(first, count int) ([]*station, error) {
	if first+count > len(p.Mapping.Pins) && !p.Mapping.RepeatPins {
		return nil, fmt.Errorf("the rankfile does not place rank %d", len(p.Mapping.Pins))
	}
	stations := make([]*station, count)
	for i := range stations {
		stations[i] = p.station(p.Mapping.pinOf(first + i).Host)
	}
	return stations, nil
}

func (m Mapping) pinOf(rank int) hostlist.Pin {
	if m.Pins == nil {
		return hostlist.Pin{}
	}
	return m.Pins[rank%len(m.Pins)]
}
