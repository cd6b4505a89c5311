package hostlist

import (
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
)

// IsThisMachine reports whether ranks for h can start without ssh. It asks no name server, and says no when in
// doubt, since ssh finds the right machine either way.
func (h Host) IsThisMachine() bool {
	if h.User != "" || h.Port != 0 {
		return false
	}
	if address, err := netip.ParseAddr(h.Name); err == nil {
		return address.IsLoopback()
	}
	return strings.EqualFold(h.Name, "localhost") || isAmong(h.Name, ownNames())
}

// isAmong takes a name for a longer one that it starts, but never for a shorter: w is not w.2.x.
func isAmong(name string, names []string) bool {
	start := strings.ToLower(strings.TrimSuffix(name, ".")) + "."
	return slices.ContainsFunc(names, func(own string) bool { return strings.HasPrefix(strings.ToLower(own)+".", start) })
}

var ownNames = sync.OnceValue(func() []string {
	hostname, _ := os.Hostname()
	table, _ := os.ReadFile("/etc/hosts")
	return append(aliases(hostname, string(table)), os.Getenv("SLURMD_NODENAME"))
})

// aliases returns hostname and the names that share a line of /etc/hosts with it.
func aliases(hostname, table string) []string {
	names := []string{hostname}
	for line := range strings.Lines(table) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 1 && slices.Contains(words[1:], hostname) {
			names = append(names, words[1:]...)
		}
	}
	return names
}
