// Package ofi lets a program send its messages through libfabric, which drives InfiniBand, RoCE, Slingshot, EFA,
// Omni-Path and other networks. A blank import links it in:
//
//	import _ "github.com/muster-mpi/muster/fabric/ofi"
//
// It needs cgo, libfabric's headers and the build tag ofi, with which package mpi makes that import for you. Without
// the tag the package is empty. Only a run with MUSTER_TRANSPORT=ofi loads the library.
package ofi
