package tcp

import (
	"encoding/binary"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// interfaceAddresses returns the addresses of the interfaces that are up.
func interfaceAddresses() ([]Address, error) {
	names := map[uint32]string{}
	err := askKernel(unix.RTM_GETLINK, unix.RTM_NEWLINK, func(info []byte, attributes map[uint16][]byte) {
		index, flags := binary.NativeEndian.Uint32(info[4:]), binary.NativeEndian.Uint32(info[8:]) // of an ifinfomsg
		if flags&unix.IFF_UP != 0 {
			names[index] = unix.ByteSliceToString(attributes[unix.IFLA_IFNAME])
		}
	})
	if err != nil {
		return nil, err
	}
	var all []Address
	err = askKernel(unix.RTM_GETADDR, unix.RTM_NEWADDR, func(info []byte, attributes map[uint16][]byte) {
		bits, index := int(info[1]), binary.NativeEndian.Uint32(info[4:]) // of an ifaddrmsg
		// On a point-to-point interface IFA_ADDRESS is the far end.
		raw, ok := attributes[unix.IFA_LOCAL]
		if !ok {
			raw = attributes[unix.IFA_ADDRESS]
		}
		if address, ok := netip.AddrFromSlice(raw); ok && names[index] != "" {
			all = append(all, Address{names[index], netip.PrefixFrom(address, bits)})
		}
	})
	return all, err
}

func askKernel(request int, reply uint16, visit func(info []byte, attributes map[uint16][]byte)) error {
	table, err := syscall.NetlinkRIB(request, unix.AF_UNSPEC)
	if err != nil {
		return err
	}
	messages, err := syscall.ParseNetlinkMessage(table)
	if err != nil {
		return err
	}
	for _, message := range messages {
		if message.Header.Type != reply {
			continue
		}
		list, err := syscall.ParseNetlinkRouteAttr(&message)
		if err != nil {
			return err
		}
		attributes := map[uint16][]byte{}
		for _, attribute := range list {
			attributes[attribute.Attr.Type] = attribute.Value
		}
		visit(message.Data, attributes)
	}
	return nil
}
