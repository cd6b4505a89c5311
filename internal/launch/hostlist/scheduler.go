package hostlist

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// ParseLSF reads LSB_MCPU_HOSTS: names and their slots in turn, such as "a 4 b 2".
func ParseLSF(text string) ([]Host, error) {
	var hosts merger
	for pair := range slices.Chunk(strings.Fields(text), 2) {
		if err := hosts.addAllocated(pair); err != nil {
			return nil, err
		}
	}
	return hosts.list(1)
}

// ParseGridEngine reads a PE_HOSTFILE. Each line has a host and its slots, then a queue and cores, which are not used.
func ParseGridEngine(text string) ([]Host, error) {
	var hosts merger
	if err := eachLine(text, hosts.addAllocated); err != nil {
		return nil, err
	}
	return hosts.list(1)
}

func (t *merger) addAllocated(words []string) error {
	if len(words) < 2 {
		return errors.New("want a count of slots after each host")
	}
	if !isPlain(words[0], "") {
		return fmt.Errorf("%.40q is not a host name", words[0])
	}
	slots, err := parseSlots(words[1])
	if err != nil {
		return fmt.Errorf("the slots of %s: %w", words[0], err)
	}
	return t.add(Host{Name: words[0], Slots: slots})
}

// ShortenFirst gives the first host of an allocation this machine's name, if it is that name with a domain. The job
// script runs there, and a scheduler may have no slot left for a login to it.
func ShortenFirst(hosts []Host) {
	hostname, _ := os.Hostname()
	if len(hosts) > 0 && isAmong(hostname, []string{hosts[0].Name}) {
		hosts[0].Name = hostname
	}
}
