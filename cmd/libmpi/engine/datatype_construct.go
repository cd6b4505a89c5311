//go:build cgo && linux

package main

import (
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
)

// derived is made for the constructors whose large-count form reports every number as a large count.
func (c *Call) derived(t *datatype.Type, from ...*Datatype) (Handle, error) {
	contents := t.SharedContents()
	r := recipe{combiner: int(contents.Combiner), ints: contents.Ints, addresses: contents.Addresses}
	if c.large {
		r = recipe{combiner: r.combiner, counts: slices.Concat(r.ints, r.addresses)}
	}
	return made(t, r, from...)
}

func TypeContiguous(c *Call, count int, old *Datatype) (Handle, error) {
	return c.derived(old.Contiguous(count), old)
}

func TypeVector(c *Call, count, blockLen, stride int, old *Datatype) (Handle, error) {
	return c.derived(old.Vector(count, blockLen, stride), old)
}

func TypeCreateHvector(c *Call, count, blockLen, stride int, old *Datatype) (Handle, error) {
	return c.derived(old.Hvector(count, blockLen, stride), old)
}

func TypeIndexed(c *Call, blockLens, displs []int, old *Datatype) (Handle, error) {
	return c.derived(old.Indexed(blockLens, displs), old)
}

func TypeCreateHindexed(c *Call, blockLens, displs []int, old *Datatype) (Handle, error) {
	return c.derived(old.Hindexed(blockLens, displs), old)
}

func TypeCreateIndexedBlock(c *Call, blockLen int, displs []int, old *Datatype) (Handle, error) {
	return c.derived(old.IndexedBlock(blockLen, displs), old)
}

func TypeCreateHindexedBlock(c *Call, blockLen int, displs []int, old *Datatype) (Handle, error) {
	return c.derived(old.HindexedBlock(blockLen, displs), old)
}

func TypeCreateStruct(c *Call, blockLens, displs []int, types []*Datatype) (Handle, error) {
	parts := mapped(types, func(t *Datatype) *datatype.Type { return t.Type })
	return c.derived(datatype.Struct(blockLens, displs, parts), types...)
}

func TypeCreateResized(c *Call, old *Datatype, lb, extent int) (Handle, error) {
	return c.derived(old.Resized(lb, extent), old)
}

// arrayRecipe is for the constructors whose large-count form reports only sizes as large counts.
func (c *Call) arrayRecipe(combiner int, before, sizes, after []int) recipe {
	if c.large {
		return recipe{combiner: combiner, ints: slices.Concat(before, after), counts: sizes}
	}
	return recipe{combiner: combiner, ints: slices.Concat(before, sizes, after)}
}

func TypeCreateSubarray(c *Call, sizes, subsizes, starts []int, order int, old *Datatype) (Handle, error) {
	r := c.arrayRecipe(MPI_COMBINER_SUBARRAY, []int{len(sizes)}, slices.Concat(sizes, subsizes, starts), []int{order})
	return made(old.Subarray(sizes, subsizes, starts, datatype.Order(order)), r, old)
}

// The ABI's MPI_DISTRIBUTE_DFLT_DARG is 19, so a block of 19 cannot be asked for.
func TypeCreateDarray(c *Call, size, rank int, sizes, distribs, dargs, grid []int, order int, old *Datatype) (Handle, error) {
	r := c.arrayRecipe(MPI_COMBINER_DARRAY, []int{size, rank, len(sizes)}, sizes, slices.Concat(distribs, dargs, grid, []int{order}))
	distributions := mapped(distribs, func(d int) datatype.Distribution { return datatype.Distribution(d) })
	blocks := mapped(dargs, func(darg int) int {
		if darg == MPI_DISTRIBUTE_DFLT_DARG {
			return datatype.DefaultBlock
		}
		return darg
	})
	return made(old.Darray(size, rank, sizes, distributions, blocks, grid, datatype.Order(order)), r, old)
}
