package host

import (
	"io/fs"
	"strings"
)

// RDMADevice returns the name of a network card that has RDMA and is in service, or "".
func RDMADevice() string { return thisMachine.rdmaDevice() }

func (m machine) rdmaDevice() string {
	states, _ := fs.Glob(m.FS, "sys/class/infiniband/*/ports/*/state") // RoCE, EFA and Omni-Path are there too.
	for _, state := range states {
		if strings.HasSuffix(m.text(state), ": ACTIVE") {
			return strings.Split(state, "/")[3]
		}
	}
	if slingshot, _ := fs.ReadDir(m.FS, "sys/class/cxi"); len(slingshot) > 0 {
		return slingshot[0].Name()
	}
	return ""
}
