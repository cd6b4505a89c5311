package offload

import "github.com/muster-mpi/muster/internal/errclass"

var registry = map[string]Opener{}

// Register makes a fabric the meaning of MUSTER_TRANSPORT=name. It must be called from an init function.
func Register(name string, open Opener) { registry[name] = open }

// Lookup returns a registered fabric, or says how to get it.
func Lookup(name string) (Opener, error) {
	if open := registry[name]; open != nil {
		return open, nil
	}
	return nil, errclass.New(errclass.Arg, "MUSTER_TRANSPORT=%[1]s, but that fabric is not built into this program. "+
		"Install its development files. Then build a Go program with cgo and -tags %[1]s, which links "+
		"github.com/muster-mpi/muster/fabric/%[1]s; for the C library and mpibench, run make install again", name)
}
