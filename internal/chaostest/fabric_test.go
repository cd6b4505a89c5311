//go:build ofi

package chaostest

// With the tag, the ranks die on a fabric that stays within this host.
func init() {
	transports = [][]string{
		{"MUSTER_TRANSPORT=ofi", "MUSTER_OFI_PROVIDER=tcp;ofi_rxm", "MUSTER_OFI_DOMAIN=lo", "MUSTER_OFI_MODE=alone"},
		{"MUSTER_TRANSPORT=ofi", "MUSTER_OFI_PROVIDER=tcp;ofi_rxm", "MUSTER_OFI_DOMAIN=lo", "MUSTER_TEST_HOSTS=2"},
	}
}
