package file

import (
	"strconv"

	"github.com/muster-mpi/muster/internal/diagnose"
)

// DescribeLocked describes the file for a report.
func (f *File) DescribeLocked() *diagnose.CommInfo {
	described := f.comm.DescribeLocked(diagnose.File)
	described.Name = "the file " + strconv.Quote(f.name)
	return described
}
