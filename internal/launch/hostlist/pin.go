package hostlist

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/host"
)

// A Pin is where one rank must run.
type Pin struct {
	Host  Host
	Cores []Cores // none leaves the binding open
}

// Cores names cores by their order among those that the job may use.
type Cores struct {
	Package int   // that they are counted in, or WholeHost
	Numbers []int // none for all
}

// WholeHost is the Package of cores that are counted across packages.
const WholeHost = -1

// ParseRankfile reads Open MPI's lines, such as "rank 0=host slot=1:0-2", and returns the pins by rank. The host
// +nK is the Kth of known.
func ParseRankfile(text string, known []Host) ([]Pin, error) {
	var pins []Pin
	hosts, named := newDirectory(known), 0
	err := eachLine(text, func(words []string) error {
		rank, pin, err := parsePin(words, hosts)
		if err != nil {
			return err
		}
		for _, cores := range pin.Cores {
			named += len(cores.Numbers)
			if named > maxNamedCores {
				return fmt.Errorf("the file names more than %d cores", maxNamedCores)
			}
		}
		pins = append(pins, make([]Pin, max(rank+1-len(pins), 0))...)
		if pins[rank].Host.Name != "" {
			return fmt.Errorf("rank %d is placed twice", rank)
		}
		pins[rank] = pin
		return nil
	})
	if err != nil {
		return nil, err
	}
	if gap := slices.IndexFunc(pins, func(p Pin) bool { return p.Host.Name == "" }); gap >= 0 || pins == nil {
		return nil, fmt.Errorf("rank %d is not placed", max(gap, 0))
	}
	return pins, nil
}

func parsePin(words []string, known directory) (rank int, pin Pin, err error) {
	errShape := errors.New("want a line such as: rank 0=HOST slot=0-3")
	if len(words) < 2 || len(words) > 3 || !strings.EqualFold(words[0], "rank") {
		return 0, pin, errShape
	}
	number, name, _ := strings.Cut(words[1], "=")
	if rank, err = parseNumber(number, MaxRanks-1); err != nil {
		return 0, pin, fmt.Errorf("the rank: %w", err)
	}
	pin.Host, err = resolve(name, known)
	if err != nil || len(words) == 2 {
		return rank, pin, err
	}
	key, lists, _ := strings.Cut(strings.ToLower(words[2]), "=")
	if key != "slot" && key != "slots" {
		return 0, pin, errShape
	}
	for list := range strings.SplitSeq(lists, ";") {
		cores, err := parseCores(list)
		if err != nil || len(pin.Cores) == maxPackages {
			return 0, pin, fmt.Errorf("%.40q is not CORES or PACKAGE:CORES, such as 0-3 or 1:0,2 or 1:*", list)
		}
		pin.Cores = append(pin.Cores, cores)
	}
	return rank, pin, nil
}

// The limits of a rankfile.
const (
	maxPackages   = 64
	maxNamedCores = 1 << 22
)

func resolve(name string, known directory) (Host, error) {
	if number, relative := strings.CutPrefix(strings.ToLower(name), "+n"); relative {
		return nth(number, known.hosts)
	}
	h, err := parseHost(name)
	if described, ok := known.find(h); ok {
		return described, err
	}
	h.Slots = 1
	return h, err
}

func nth(number string, known []Host) (Host, error) {
	i, err := parseNumber(number, len(known)-1)
	if err != nil {
		return Host{}, fmt.Errorf("there is no host number %.20q: the job has %d, numbered from 0", number, len(known))
	}
	return known[i], nil
}

func parseCores(text string) (cores Cores, err error) {
	cores.Package = WholeHost
	if number, list, ok := strings.Cut(text, ":"); ok {
		if cores.Package, err = parseNumber(number, maxPackages); err != nil {
			return cores, err
		}
		text = list
	}
	if text != "*" {
		cores.Numbers, err = host.ParseCPUs(text)
	}
	return cores, err
}

// ParseRankMap reads Hydra's list of host numbers, one for each rank. In it (FIRST,HOSTS,RANKS) stands for so many
// ranks on each of so many hosts, and the whole may be wrapped in (vector,...).
func ParseRankMap(text string, known []Host) ([]Pin, error) {
	rest := strings.Join(strings.Fields(text), "")
	if inner, ok := strings.CutPrefix(rest, "(vector,"); ok {
		rest = strings.TrimSuffix(inner, ")")
	}
	var pins []Pin
	for more := true; more; {
		var item string
		if strings.HasPrefix(rest, "(") {
			item, rest, more = strings.Cut(rest[1:], "),")
			item = strings.TrimSuffix(item, ")")
		} else {
			item, rest, more = strings.Cut(rest, ",")
			item += ",1,1"
		}
		var first, hosts, ranks int
		if _, err := fmt.Sscanf(item+"\n", "%d,%d,%d\n", &first, &hosts, &ranks); err != nil || min(first, hosts-1, ranks-1) < 0 {
			return nil, errors.New("want host numbers such as 0,0,1,1 or blocks such as (0,2,2)")
		}
		if first >= len(known) || hosts > len(known)-first {
			return nil, fmt.Errorf("the job has only %d hosts, numbered from 0", len(known))
		}
		if ranks > (MaxRanks-len(pins))/hosts {
			return nil, fmt.Errorf("more than %d ranks", MaxRanks)
		}
		for _, h := range known[first : first+hosts] {
			pins = append(pins, slices.Repeat([]Pin{{Host: h}}, ranks)...)
		}
	}
	return pins, nil
}
