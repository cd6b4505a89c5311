//go:build !linux

package tcp

import (
	"net" // Programs are dynamically linked here in any case.
	"net/netip"
)

// interfaceAddresses returns the addresses of the interfaces that are up.
func interfaceAddresses() ([]Address, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var all []Address
	for _, i := range interfaces {
		addresses, err := i.Addrs()
		if err != nil {
			return nil, err
		}
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && i.Flags&net.FlagUp != 0 {
				all = append(all, Address{i.Name, prefix})
			}
		}
	}
	return all, nil
}
