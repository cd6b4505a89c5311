package mpiio_test

import (
	"encoding/binary"
	"errors"
	"math"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
)

var errTooWide = errors.New("too wide")

// short stores an int32 in two bytes.
var short = mpiio.NewRepresentation("short", mpiio.Convert(2,
	func(dst []byte, src []int32) error {
		for i, n := range src {
			if n > math.MaxUint16 {
				return errTooWide
			}
			binary.BigEndian.PutUint16(dst[2*i:], uint16(n))
		}
		return nil
	},
	func(dst []int32, src []byte) error {
		for i := range dst {
			dst[i] = int32(binary.BigEndian.Uint16(src[2*i:]))
		}
		return nil
	}))

func TestExternal32IsBigEndianWithoutPadding(t *testing.T) {
	type record struct {
		Flag  uint8
		Value float64
		Count int16
	}
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		f, etype := create(t, world, path), mpi.TypeOf[record]()
		all := []record{{1, 0.5, -2}, {2, 1.5, 3}, {3, -8, 4}, {4, 1e9, 5}}
		mine := []record{all[world.Rank()], all[2+world.Rank()]}
		for _, form := range forms[record]() {
			must.Do(t, f.SetView(0, etype, etype.IndexedBlock(1, []int{world.Rank(), 2 + world.Rank()}), mpiio.External32))
			equal(t, "the extent", must.Get(f.TypeExtent(etype))(t), 11)
			equal(t, "the count", must.Get(form.write(f, mine, mpiio.Own()))(t), 2)
			must.Do(t, world.Barrier())
			wantFile(t, form.name, path, must.Get(binary.Append(nil, binary.BigEndian, all))(t))
			must.Do(t, f.SetSize(4*11-1))
			back := make([]record, 2)
			must.Same(t, form.name, back[:must.Get(form.read(f, back, mpiio.At(0)))(t)], mine[:2-world.Rank()])
			must.Do(t, f.SetSize(0))
		}
		must.Do(t, f.Close())
	})
}

func TestEveryConstructorScalesWithTheStoredSize(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm, path string) {
		f := create(t, world, path)
		must.Do(t, f.SetView(0, int32Type, int32Type, short))
		made := func(e *mpi.Datatype) []*mpi.Datatype {
			return []*mpi.Datatype{
				e.Contiguous(3), e.Vector(2, 3, 5), e.Hvector(2, 3, 50), e.Indexed([]int{1, 2}, []int{3, 7}),
				e.Hindexed([]int{1, 2}, []int{4, 40}), e.IndexedBlock(2, []int{1, 9}), e.HindexedBlock(2, []int{0, 24}),
				e.Resized(0, 14), mpi.Struct([]int{1, 2}, []int{0, 16}, []*mpi.Datatype{e, e}),
				e.Subarray([]int{4, 6}, []int{2, 3}, []int{1, 2}, mpi.OrderFortran),
				e.Darray(4, 3, []int{8, 6}, []mpi.Distribution{mpi.DistributeCyclic, mpi.DistributeBlock}, []int{2, 3}, []int{2, 2}, mpi.OrderC),
			}
		}
		for i, tile := range made(int32Type) {
			offsets := func(etype, tile *mpi.Datatype, rep mpiio.Representation) (all []int) {
				must.Do(t, f.SetView(0, etype, tile, rep))
				for offset := range 15 {
					all = append(all, must.Get(f.ByteOffset(offset))(t))
				}
				return append(all, must.Get(f.TypeExtent(tile))(t))
			}
			narrow := mpi.TypeOf[int16]()
			must.Same(t, tile.String(), offsets(int32Type, tile, short), offsets(narrow, made(narrow)[i], mpiio.Native))
		}
		must.Do(t, f.Close())
	})
}

func TestConvertedCollectiveGoesOnUntilTheLongestRankIsDone(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		f := must.Get(mpiio.Open(world, path, mpiio.ReadWrite|mpiio.Create|mpiio.DeleteOnClose))(t)
		must.Do(t, f.SetView(200*world.Rank(), int32Type, int32Type.Contiguous(100).Resized(0, 400), short))
		mine := make([]int32, 1000+world.Rank()*1_200_000)
		for i := range mine {
			mine[i] = int32(i % 60_001)
		}
		equal(t, "the count", must.Get(mpiio.WriteAll(f, mine, mpiio.At(0)))(t), len(mine))
		back := make([]int32, len(mine)+world.Rank())
		must.Same(t, "the data", back[:must.Get(mpiio.ReadAll(f, back, mpiio.At(0)))(t)], mine)

		mine[0] = int32(1-world.Rank()) << 20
		if _, err := mpiio.WriteAll(f, mine, mpiio.At(0)); world.Rank() == 0 {
			must.Fail(t, err, mpi.ErrConversion, `"short"`, "too wide")
		} else {
			must.Do(t, err)
		}
		must.Fail(t, f.SetView(0, int32Type, int32Type, mpiio.NewRepresentation("bad", mpiio.Convert[[2]int](1, nil, nil))), mpi.ErrType, "[2]int")
		must.Fail(t, f.SetView(0, byteType, byteType, []mpiio.Representation{short, mpiio.Native}[world.Rank()]), mpi.ErrNotSame)
		must.Do(t, f.Close())
	})
}
