//go:build ofi

package ofi

// #cgo linux LDFLAGS: -ldl
// #include "calls.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p/offload"
	"github.com/muster-mpi/muster/internal/param"
)

func load(ranks int) error {
	// ofi_rxm sizes the card's completion queue for 1,024 peers: too few for a large job, and more than soft-RoCE allows.
	const remoteProcesses = 64
	if err := errors.Join(chooseMonitor(), setDefault("FI_UNIVERSE_SIZE", strconv.Itoa(ranks+remoteProcesses))); err != nil {
		return err
	}
	runtime.LockOSThread() // The text belongs to the thread.
	defer runtime.UnlockOSThread()
	if why := C.muster_ofi_load(); why != nil {
		return errclass.New(errclass.Other, "MUSTER_TRANSPORT=ofi, but libfabric cannot be loaded: %s", C.GoString(why))
	}
	return nil
}

// check turns the result of a call into an error.
func check[T C.int | C.ssize_t](call string, result T) error {
	switch {
	case result >= 0:
		return nil
	case result == -C.FI_EAGAIN:
		return offload.ErrBusy
	}
	return errorOf(call, C.int(-result))
}

func errorOf(call string, code C.int) error {
	return fmt.Errorf("%s: %s", call, C.GoString(C.muster_ofi_strerror(code)))
}

// findProviders returns a list, for muster_ofi_freeinfo, of those that can carry the job. The best is first.
func findProviders(caps C.uint64_t, job offload.Job) (*C.struct_fi_info, error) {
	hints := C.muster_ofi_allocinfo()
	if hints == nil {
		return nil, errclass.NoMem
	}
	defer C.muster_ofi_freeinfo(hints)
	hints.caps = caps
	if !job.OneHost {
		hints.caps |= C.FI_LOCAL_COMM | C.FI_REMOTE_COMM
	}
	hints.mode = C.FI_CONTEXT | C.FI_CONTEXT2
	hints.ep_attr._type = C.FI_EP_RDM
	hints.tx_attr.msg_order, hints.rx_attr.msg_order = C.FI_ORDER_SAS, C.FI_ORDER_SAS
	domain := hints.domain_attr
	domain.threading, domain.resource_mgmt = C.FI_THREAD_DOMAIN, C.FI_RM_ENABLED
	domain.mr_mode = C.FI_MR_LOCAL | C.FI_MR_ENDPOINT | C.FI_MR_ALLOCATED | C.FI_MR_PROV_KEY | C.FI_MR_VIRT_ADDR
	provider := param.OFIProvider.In(job.Settings)
	if provider != "" {
		hints.fabric_attr.prov_name = C.CString(provider)
	}
	var found *C.struct_fi_info
	if err := check("fi_getinfo", C.muster_ofi_getinfo(hints, &found)); err != nil {
		where := map[bool]string{true: "on one host", false: "between hosts"}[job.OneHost]
		wanted := "FI_MSG|FI_RMA"
		if caps&C.FI_TAGGED != 0 {
			wanted = "FI_TAGGED"
		} else if caps&C.FI_ATOMIC != 0 {
			wanted += "|FI_ATOMIC"
		}
		return nil, errclass.New(errclass.Other, "libfabric has no provider with ordered messages %s for %s=%q (%w): "+
			"fi_info -c '%s' -t FI_EP_RDM lists them", where, param.OFIProvider.Name, provider, err, wanted)
	}
	return found, nil
}

func providerOf(info *C.struct_fi_info) string { return C.GoString(info.fabric_attr.prov_name) }

// chooseDomain keeps a job on one host off the network, if the best provider can do that.
func chooseDomain(found *C.struct_fi_info, job offload.Job) (*C.struct_fi_info, error) {
	named := func(name string) *C.struct_fi_info {
		for info := found; info != nil; info = info.next {
			if C.GoString(info.domain_attr.name) == name {
				return info
			}
		}
		return nil
	}
	if name := param.OFIDomain.In(job.Settings); name != "" {
		if info := named(name); info != nil {
			return info, nil
		}
		return nil, errclass.New(errclass.Arg, "%s=%q, but no provider that fits has that domain: fi_info lists them", param.OFIDomain.Name, name)
	}
	if loopback := named("lo"); job.OneHost && loopback != nil && providerOf(loopback) == providerOf(found) {
		return loopback, nil
	}
	return found, nil
}
