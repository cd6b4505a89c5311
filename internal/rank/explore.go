package rank

import (
	"github.com/muster-mpi/muster/internal/explore"
	"github.com/muster-mpi/muster/internal/proc"
)

func (r *Rank) exploreLocked(seed uint64) {
	r.Explorer = explore.New(r.Messenger.Messenger, explore.Config{Seed: seed, Engine: r.Engine, Table: r.Table, Partners: r.partnersLocked})
	r.Messenger.Messenger, r.Collectives.Synchronizes = r.Explorer, r.Explorer.Synchronizes
}

// partnersLocked returns the members of the communicators that the rank has used. Those cannot end before it does.
func (r *Rank) partnersLocked() (partners []*proc.Peer) {
	for _, described := range r.describeLocked() {
		partners = append(partners, described.Members...)
	}
	return partners
}
