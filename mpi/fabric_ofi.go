//go:build ofi

package mpi

import _ "github.com/muster-mpi/muster/fabric/ofi" // The build tag is all that a program needs.
