package group

import (
	"strings"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
)

// The process sets.
const (
	WorldSet = "mpi://WORLD"
	SelfSet  = "mpi://SELF"
	HostSet  = "muster://HOST" // the ranks that can share memory with the caller
)

// Psets returns the names of the process sets.
func Psets() []string { return []string{WorldSet, SelfSet, HostSet} }

// PsetNamed returns the process set that name spells in any letter case, or "".
func PsetNamed(name string) string {
	for _, set := range Psets() {
		if strings.EqualFold(strings.TrimSpace(name), set) {
			return set
		}
	}
	return ""
}

// OfPset returns the members of a process set, in the order of their world ranks.
func OfPset(world *Group, self *proc.Peer, name string) (*Group, error) {
	switch PsetNamed(name) {
	case WorldSet:
		return world, nil
	case SelfSet:
		return Of(self), nil
	case HostSet:
		return world.Pick(world.Hosts().Beside(self.Rank)), nil
	}
	return nil, errclass.New(errclass.Arg, "there is no process set %q: the sets are %s, %s and %s", name, WorldSet, SelfSet, HostSet)
}
