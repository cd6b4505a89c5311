package p2p

import (
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
)

// Budget returns how much memory a rank's unreceived messages may take at each peer.
func Budget(table *proc.Table, settings param.Values) int {
	const least = 256 << 10
	return max(param.UnexpectedLimit.In(settings)/max(len(table.World)-1, 1), least)
}
