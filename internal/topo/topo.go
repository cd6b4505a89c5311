// Package topo is the arithmetic of process topologies. It knows ranks only as numbers, and its values never change.
package topo

// A Topology is a *Grid, a *Graph or a *Adjacency.
type Topology interface {
	// Neighbours returns whom rank receives from and sends to in a neighbourhood collective, in the standard's
	// order. The caller must not change them.
	Neighbours(rank int) (sources, destinations []int)
}
