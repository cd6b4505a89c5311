package param

// The settings of MUSTER_TRANSPORT=ofi.
var (
	OFIProvider = declare("MUSTER_OFI_PROVIDER", "",
		"The provider for MUSTER_TRANSPORT=ofi, such as verbs, cxi, efa or tcp;ofi_rxm. By default libfabric chooses.",
		text)
	OFIDomain = declare("MUSTER_OFI_DOMAIN", "",
		"The provider's domain, usually a card or an interface, as fi_info names it. "+
			"By default it is the first, or loopback for a job on one host.",
		text)
	OFIMode = declare("MUSTER_OFI_MODE", "mixed",
		"What libfabric carries: mixed for the messages between hosts, with shared memory within each; alone for all "+
			"messages; or tagged for all, with the provider matching them.",
		oneOf("mixed", "alone", "tagged"))
	OFIAtomics = declare("MUSTER_OFI_ATOMICS", "off",
		"Accumulate 4- and 8-byte integers with libfabric's atomic operations, in windows that it reaches. "+
			"Such a window then uses no shared memory.",
		onOrOff)
)

// UsesFabricLink reports whether libfabric takes the place of TCP.
func UsesFabricLink(v Values) bool { return Transport.In(v) == "ofi" && OFIMode.In(v) != "tagged" }

// Offloads reports whether a fabric matches the messages.
func Offloads(v Values) bool {
	return Transport.In(v) == "portals4" || Transport.In(v) == "ofi" && !UsesFabricLink(v)
}

// NetworkAlone reports whether a network also carries the traffic within a host.
func NetworkAlone(v Values) bool {
	return Transport.In(v) == "tcp" || Offloads(v) || UsesFabricLink(v) && OFIMode.In(v) == "alone"
}
