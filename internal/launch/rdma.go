package launch

import (
	"fmt"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
)

// noteUnusedRDMA is a Monitor. It speaks when the second host reports a device, since one alone reaches nobody.
func noteUnusedRDMA(job *JobControl) {
	var hosts atomic.Int32
	job.Handle(pmi.FrameUnusedRDMA, func(_ int, device []byte) {
		if hosts.Add(1) == 2 && job.Job == 0 {
			job.Note(fmt.Sprintf("mpirun: this job uses TCP between hosts that have an RDMA device (%.32q): add -x %[2]s=ofi "+
				"to use it, or -x %[2]s=auto to go on without this note\n", device, param.Transport.Name))
		}
	})
}
