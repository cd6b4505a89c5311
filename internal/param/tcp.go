package param

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The settings of the TCP transport.
var (
	TCPInterfaces = declare("MUSTER_TCP_INTERFACES", "",
		"The interfaces or subnets on which ranks listen for other hosts, best first, such as ib0,eth*,10.1.0.0/16. "+
			"After a leading ^ the list says which to leave out. The default is all of them.",
		interfaces)
	TCPPorts = declare("MUSTER_TCP_PORTS", "any",
		"The ports on which ranks listen, such as 50000-50099. Each rank of a host needs one.",
		portRange)
	TCPTimeout = declare("MUSTER_TCP_TIMEOUT", "20s",
		"How long another host may be silent, or descriptors and memory for a link may be short, before the job fails.",
		networkTimeout)
	TCPEncryption = declare("MUSTER_TCP_ENCRYPTION", "on",
		"Whether TCP connections are encrypted: on, for all but those on loopback; off, for a network that you trust; "+
			"or always. The two ends of a connection must agree.",
		encryption)
)

// Encryption says which connections are encrypted.
type Encryption uint8

// The values of TCPEncryption.
const (
	EncryptionOn Encryption = iota
	EncryptionOff
	EncryptionAlways
)

// Covers reports whether a connection is encrypted.
func (e Encryption) Covers(loopback bool) bool {
	return e == EncryptionAlways || e == EncryptionOn && !loopback
}

func encryption(value string) (Encryption, error) {
	switch on, err := onOrOff(value); {
	case strings.EqualFold(value, "always"):
		return EncryptionAlways, nil
	case err != nil:
		return EncryptionOn, errors.New("want on, off or always")
	case !on:
		return EncryptionOff, nil
	}
	return EncryptionOn, nil
}

// TestHosts makes the ranks of one host behave as if they were dealt out in turn to so many.
var TestHosts = declare("MUSTER_TEST_HOSTS", "1", "", strconv.Atoi).internal()

// Interfaces selects some of a host's addresses. The zero value selects all.
type Interfaces struct {
	entries []interfaceEntry
	exclude bool
}

// An interfaceEntry has a pattern for the interface's name, or a subnet.
type interfaceEntry struct {
	pattern string
	subnet  netip.Prefix
}

// Place returns how far down the order of preference an interface's address is, or -1 if it is not wanted.
func (s Interfaces) Place(name string, address netip.Addr) int {
	place := slices.IndexFunc(s.entries, func(e interfaceEntry) bool {
		named, _ := path.Match(e.pattern, name)
		return named || e.subnet.Contains(address)
	})
	switch {
	case len(s.entries) > 0 && !s.exclude:
		return place
	case place < 0:
		return 0
	}
	return -1
}

func interfaces(value string) (s Interfaces, err error) {
	value, s.exclude = strings.CutPrefix(value, "^")
	for _, word := range strings.Fields(strings.ReplaceAll(value, ",", " ")) {
		var entry interfaceEntry
		if address, notAddress := netip.ParseAddr(word); notAddress == nil {
			entry.subnet = netip.PrefixFrom(address, address.BitLen())
		} else if strings.Contains(word, "/") {
			entry.subnet, err = netip.ParsePrefix(word)
		} else {
			entry.pattern = word
			_, err = path.Match(word, "")
		}
		if err != nil || word[0] == '^' {
			return s, fmt.Errorf("%q is neither an interface such as eth0 nor a subnet such as 10.1.0.0/16", word)
		}
		s.entries = append(s.entries, entry)
	}
	return s, nil
}

// A PortRange includes both ends. The zero value leaves the choice to the kernel.
type PortRange struct{ First, Last int }

func portRange(value string) (PortRange, error) {
	if strings.EqualFold(value, "any") {
		return PortRange{}, nil
	}
	from, to, _ := strings.Cut(strings.Replace(value, ":", "-", 1), "-") // Hydra writes a colon.
	first, err1 := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
	last, err2 := strconv.ParseUint(strings.TrimSpace(cmp.Or(to, from)), 10, 16)
	if err1 != nil || err2 != nil || first == 0 || last < first {
		return PortRange{}, errors.New("want ports from 1 to 65535, such as 50000-50099, or any")
	}
	return PortRange{int(first), int(last)}, nil
}

// networkTimeout has the limits of the kernel's keep-alive probes, which count in seconds.
func networkTimeout(value string) (time.Duration, error) {
	d, err := time.ParseDuration(value)
	if err != nil || d < 2*time.Second || d > 24*time.Hour {
		return 0, errors.New("want a duration from 2s to 24h")
	}
	return d, nil
}
