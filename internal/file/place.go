package file

import (
	"strconv"

	"github.com/muster-mpi/muster/internal/diagnose"
)

// Place describes the file for a report. It needs the lock.
func (f *File) Place() *diagnose.Place {
	place := f.comm.PlaceOf(diagnose.File)
	place.Name = "the file " + strconv.Quote(f.name)
	return place
}
