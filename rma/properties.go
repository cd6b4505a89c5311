package rma

import (
	"cmp"
	"fmt"

	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/window"
	"github.com/muster-mpi/muster/mpi"
)

// A Flavor says how a window was made. The values are those of the standard ABI.
type Flavor int

// The flavors.
const (
	FlavorCreate   = Flavor(window.Created)   // by Create
	FlavorAllocate = Flavor(window.Allocated) // by Allocate
	FlavorDynamic  = Flavor(window.Dynamic)   // by CreateDynamic
	FlavorShared   = Flavor(window.Shared)    // by AllocateShared
)

// String returns the name of the function that makes such windows.
func (f Flavor) String() string {
	names := map[Flavor]string{
		FlavorCreate: "Create", FlavorAllocate: "Allocate", FlavorDynamic: "CreateDynamic", FlavorShared: "AllocateShared",
	}
	return cmp.Or(names[f], fmt.Sprintf("Flavor(%d)", f))
}

// Flavor returns how the window was made.
func (w *Win[T]) Flavor() Flavor { return Flavor(w.inner().Flavor()) }

// Group returns the window's ranks, which are those of the communicator that it was made on.
func (w *Win[T]) Group() (*mpi.Group, error) {
	failure := w.inner().Check("Group")
	g, err := w.inner().Comm().Group()
	return (*mpi.Group)(g), cmp.Or(failure, err)
}

// SetName names the window on this rank. It keeps the first 127 bytes, without trailing spaces.
func (w *Win[T]) SetName(name string) error {
	return cmp.Or(w.inner().Check("SetName"), w.inner().Comm().SetName(name))
}

// Name returns the window's name on this rank.
func (w *Win[T]) Name() (string, error) {
	name, err := w.inner().Comm().Name()
	return name, cmp.Or(w.inner().Check("Name"), err)
}

// SetInfo changes the hints that are named.
func (w *Win[T]) SetInfo(hints mpi.Info) error { return w.inner().SetInfo("SetInfo", info.Info(hints)) }

// Info returns a copy of the hints in force, with the defaults.
func (w *Win[T]) Info() (mpi.Info, error) {
	hints, err := w.inner().Info("Info")
	return mpi.Info(hints), err
}
