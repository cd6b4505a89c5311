package param

// The settings of MUSTER_TRANSPORT=ofi.
var (
	OFIProvider = declare("MUSTER_OFI_PROVIDER", "",
		"The provider for MUSTER_TRANSPORT=ofi, such as cxi, efa, shm or tcp;ofi_rxm. By default libfabric chooses.",
		text)
	OFIDomain = declare("MUSTER_OFI_DOMAIN", "",
		"The provider's domain, usually a card or an interface, as fi_info names it. "+
			"By default it is the first, or loopback for a job on one host.",
		text)
)
