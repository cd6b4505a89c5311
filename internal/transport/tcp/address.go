package tcp

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/param"
)

// mostAddresses bounds what a rank listens on and publishes.
const mostAddresses = 8

// An Address is one of this host's.
type Address struct {
	Interface string
	Prefix    netip.Prefix // the address, and the length of its subnet
}

func (a Address) String() string { return a.Interface + " " + a.Prefix.String() }

// OwnAddresses returns the addresses to listen on. A job that stays on this host gets only loopback addresses.
func OwnAddresses(wanted param.Interfaces, oneHost bool) ([]Address, error) {
	all, err := interfaceAddresses()
	if err != nil {
		return nil, fmt.Errorf("listing the network interfaces: %w", err)
	}
	return choose(all, wanted, oneHost)
}

func choose(all []Address, wanted param.Interfaces, oneHost bool) ([]Address, error) {
	usable := slices.DeleteFunc(slices.Clone(all), func(a Address) bool {
		if oneHost {
			return !a.Prefix.Addr().IsLoopback()
		}
		return !a.Prefix.Addr().IsGlobalUnicast()
	})
	place := func(a Address) int { return wanted.Place(a.Interface, a.Prefix.Addr()) }
	chosen := slices.DeleteFunc(slices.Clone(usable), func(a Address) bool { return place(a) < 0 })
	if oneHost && len(chosen) == 0 {
		chosen = usable // The setting is meant for jobs on several hosts.
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no address that the other ranks could reach: this host has %v (%s chooses among them)",
			all, param.TCPInterfaces.Name)
	}
	slices.SortStableFunc(chosen, func(a, b Address) int {
		return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(a.penalty(), b.penalty()))
	})
	return chosen[:min(len(chosen), mostAddresses)], nil
}

// penalty puts IPv4 before IPv6, and last the bridges that lead to this host's own containers and virtual machines.
func (a Address) penalty() int {
	for _, prefix := range []string{"docker", "virbr", "br-", "cni", "lxcbr", "lxdbr", "podman", "kube-"} {
		if strings.HasPrefix(a.Interface, prefix) {
			return 2
		}
	}
	if a.Prefix.Addr().Is6() {
		return 1
	}
	return 0
}

func isAmong(address netip.AddrPort, own []Address) bool {
	return slices.ContainsFunc(own, func(a Address) bool { return a.Prefix.Addr() == address.Addr() })
}

// inOrderOfPreference keeps the peer's order, except that addresses in our own subnets come first, and last those
// that we have too: on another host, they lead back here.
func inOrderOfPreference(theirs []netip.AddrPort, own []Address) []netip.AddrPort {
	const sameSubnet, elsewhere, ours = 0, 1, 2
	distance := func(address netip.AddrPort) int {
		switch {
		case isAmong(address, own):
			return ours
		case slices.ContainsFunc(own, func(a Address) bool { return a.Prefix.Contains(address.Addr()) }):
			return sameSubnet
		}
		return elsewhere
	}
	return slices.SortedStableFunc(slices.Values(theirs), func(a, b netip.AddrPort) int { return distance(a) - distance(b) })
}
