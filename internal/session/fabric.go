package session

import (
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
)

func wantsFabric(settings param.Values) bool {
	name := param.Transport.In(settings)
	return name != "auto" && name != "shm" && name != "tcp"
}

// joinFabric returns a rank whose messages go over the chosen fabric. The launcher may be nil.
func joinFabric(_ *pmi.Client, settings param.Values, _ func(string) string) (*Rank, error) {
	return nil, errclass.New(errclass.Arg, "the fabric %s is not built into this program", param.Transport.In(settings))
}
