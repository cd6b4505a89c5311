package rank

import "github.com/muster-mpi/muster/internal/p2p/match"

// Matcher returns the software matcher, whose state the C library's front shares, or nil over a fabric. It needs no lock.
func (r *Rank) Matcher() *match.Messenger { return r.matcher }
