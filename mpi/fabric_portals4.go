//go:build portals4

package mpi

import _ "github.com/muster-mpi/muster/fabric/portals4" // The build tag is all that a program needs.
