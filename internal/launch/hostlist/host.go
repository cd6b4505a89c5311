// Package hostlist reads the ways in which users and schedulers name the hosts of a job: lists, hostfiles,
// allocations, rankfiles and rank maps.
package hostlist

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// The limits of any list.
const (
	maxHosts = 1 << 14
	MaxRanks = 1 << 16 // also the most slots on a host
	maxName  = 253     // as in DNS
)

// A Host is a machine and its room for ranks.
type Host struct {
	Name     string
	User     string // to log in as; empty for ssh's choice
	Port     int    // of sshd; 0 for ssh's choice
	Slots    int    // 0 for one on each core
	MaxSlots int    // the most ranks that it may get; 0 for no limit
}

// Key is equal for two spellings of one host. Every label counts: w.1.x and w.2.x are two hosts.
func (h Host) Key() string {
	return h.plainName() + " " + strconv.Itoa(h.Port)
}

func (h Host) plainName() string { return strings.ToLower(strings.TrimSuffix(h.Name, ".")) }

// parseHost reads [USER@]NAME[:SLOTS]. Slots is uncounted if the text has none.
func parseHost(text string) (h Host, err error) {
	h.Name, h.Slots = text, uncounted
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		h.User, h.Name = text[:at], text[at+1:]
		if !isPlain(h.User, "@") {
			return h, fmt.Errorf("%.40q is not a user name", h.User)
		}
	}
	if colon := strings.LastIndexByte(h.Name, ':'); colon >= 0 && !isAddress(h.Name) {
		if h.Slots, err = parseSlots(h.Name[colon+1:]); err != nil {
			return h, fmt.Errorf("the slots of %.40q: %w", h.Name[:colon], err)
		}
		h.Name = h.Name[:colon]
	}
	if isAddress(h.Name) {
		h.Name = strings.Trim(h.Name, "[]")
	} else if !isPlain(h.Name, "") {
		return h, fmt.Errorf("%.40q is not a host name", h.Name)
	}
	return h, nil
}

// uncounted is the Slots of an entry that does not say.
const uncounted = -1

func isAddress(name string) bool {
	name = strings.Trim(name, "[]")
	_, err := netip.ParseAddr(name)
	return err == nil && isPlain(name, ":%")
}

// isPlain refuses what ssh would take for an option, or hand to a shell in a ProxyCommand.
func isPlain(name, extra string) bool {
	odd := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-"+extra, r)
	}
	return name != "" && len(name) <= maxName && name[0] != '-' && !strings.ContainsFunc(name, odd)
}

func parseSlots(text string) (int, error) { return parseNumber(text, MaxRanks) }

func parseNumber(text string, most int) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 0 || n > most {
		return 0, fmt.Errorf("want a number from 0 to %d, not %.20q", most, text)
	}
	return n, nil
}

// A merger sums the entries for each host, in order of first appearance.
type merger struct {
	hosts []Host
	index map[string]int
}

func (t *merger) add(h Host) error {
	i, repeated := t.index[h.Key()]
	if !repeated {
		if len(t.hosts) == maxHosts {
			return fmt.Errorf("more than %d hosts", maxHosts)
		}
		if t.index == nil {
			t.index = map[string]int{}
		}
		t.index[h.Key()], t.hosts = len(t.hosts), append(t.hosts, h)
		return nil
	}
	sum := &t.hosts[i]
	if h.User != "" && sum.User != "" && h.User != sum.User {
		return fmt.Errorf("%s has two users, %s and %s", h.Name, sum.User, h.User)
	}
	// Among repeats, a bare name counts as one.
	sum.Slots, sum.User = abs(sum.Slots)+abs(h.Slots), max(sum.User, h.User)
	if sum.MaxSlots > 0 && h.MaxSlots > 0 {
		sum.MaxSlots = min(sum.MaxSlots+h.MaxSlots, MaxRanks)
	} else {
		sum.MaxSlots = 0
	}
	if sum.Slots > MaxRanks {
		return fmt.Errorf("%s has more than %d slots", h.Name, MaxRanks)
	}
	return nil
}

func abs(n int) int { return max(n, -n) }

// list leaves out the hosts without slots, and gives bare slots to those without a count.
func (t *merger) list(bare int) ([]Host, error) {
	var hosts []Host
	for _, h := range t.hosts {
		if h.Slots == 0 {
			continue
		}
		if h.Slots == uncounted {
			h.Slots = bare
		}
		hosts = append(hosts, h)
	}
	if len(hosts) == 0 {
		return nil, errors.New("no host has a slot")
	}
	return hosts, nil
}

// ParseList reads HOST[:SLOTS],... If known is set, every host must be among those, and a bare name is as
// described there. Otherwise it has one slot.
func ParseList(list string, known []Host) ([]Host, error) {
	var t merger
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue // what tr '\n' , leaves at the end
		}
		h, err := parseHost(entry)
		if err == nil {
			err = t.add(h)
		}
		if err != nil {
			return nil, err
		}
	}
	if known == nil {
		return t.list(1)
	}
	hosts, err := t.list(uncounted)
	file := newDirectory(known)
	for i, h := range hosts {
		described, ok := file.find(h)
		if !ok {
			return nil, fmt.Errorf("%s is not in the hostfile", h.Name)
		}
		hosts[i] = described
		if h.Slots != uncounted {
			hosts[i].Slots = h.Slots
		}
	}
	return hosts, err
}

// A directory is a list of hosts that can also be searched by name.
type directory struct {
	hosts  []Host
	byName map[string]Host
}

func newDirectory(hosts []Host) directory {
	d := directory{hosts, map[string]Host{}}
	for _, h := range slices.Backward(hosts) {
		d.byName[h.plainName()] = h
	}
	return d
}

// find returns a host as the list describes it, but for a user that wanted names.
func (d directory) find(wanted Host) (Host, bool) {
	h, ok := d.byName[wanted.plainName()]
	h.User = cmp.Or(wanted.User, h.User)
	return h, ok
}
