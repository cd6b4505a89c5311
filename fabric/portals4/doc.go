// Package portals4 lets a program send its messages through Portals 4, the interface of BXI and other networks that
// match tags themselves. Import it for its side effect:
//
//	import _ "github.com/muster-mpi/muster/fabric/portals4"
//
// Then build with cgo, portals4.h and -tags portals4, and run with MUSTER_TRANSPORT=portals4. Only such a run loads
// the library. Without the tag the package is empty.
package portals4
