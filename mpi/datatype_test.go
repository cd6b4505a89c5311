package mpi_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/datatype/typetest"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func laidOut(m typetest.Memory) []mpi.Option {
	return []mpi.Option{mpi.As((*mpi.Datatype)(m.Buffer.Type), m.Buffer.Count), mpi.Origin(m.Origin)}
}

// roomFor returns memory for at least size packed bytes of a model.
func roomFor(m typetest.Model, size int, seed byte) typetest.Memory {
	return m.Memory((size+m.Type.Size()-1)/m.Type.Size(), seed)
}

// compactType draws a type whose gaps do not make a large message take a huge amount of memory.
func compactType(draw func(depth int) typetest.Model) typetest.Model {
	for {
		if m := draw(3); m.Type.Size() > 0 && max(m.Extent(), -m.Extent()) <= 8*m.Type.Size() {
			return m
		}
	}
}

func TestTransfersBetweenRandomLayoutsFollowTheTypeMaps(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		for seed := range uint64(120) {
			g := typetest.New(seed)
			// With one kind of element, the two sides' signatures match.
			g.Basics = []*datatype.Type{g.Basics[g.Rand.IntN(len(g.Basics))]}
			from, to := compactType(g.Any), compactType(g.Receivable)
			size := 1 + g.Rand.IntN(64<<g.Rand.IntN(9))
			if seed%16 == 0 {
				size += 300 << 10
			}
			src := roomFor(from, size, 1)
			if world.Rank() == 0 {
				must.Do(t, mpi.Send(world, src.Bytes, 1, 0, laidOut(src)...))
				continue
			}
			dst := roomFor(to, src.Buffer.Size(), 2)
			want := dst.Unpacked(src.Packed())
			if seed%3 == 0 {
				must.Get(world.Probe(0, 0))(t) // The message is then an unexpected one.
			}
			status := must.Get(mpi.Recv(world, dst.Bytes, 0, 0, laidOut(dst)...))(t)
			n, whole := status.Elements((*mpi.Datatype)(to.Type))
			if !bytes.Equal(dst.Bytes, want) || n != src.Buffer.Count*len(from.Elements) || !whole {
				t.Fatalf("seed %d: %d of %v arrived wrong, as %d elements of %v", seed, src.Buffer.Count, from, n, to)
			}
		}
	})
}

func TestConstructorsPickTheElementsThatTheStandardNames(t *testing.T) {
	element := mpi.TypeOf[int32]()
	grid := []int{3, 4}
	byColumns := []mpi.Distribution{mpi.DistributeNone, mpi.DistributeCyclic}
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		for _, test := range []struct {
			datatype      *mpi.Datatype
			count, origin int
			want          []int32
		}{
			{element.Contiguous(3).Dup(), 1, 0, []int32{0, 1, 2}},
			{element.Contiguous(3).Resized(0, 4), 2, 0, []int32{0, 1, 2, 1, 2, 3}},
			{element.Vector(3, 1, -2), 1, 4, []int32{4, 2, 0}},
			{element.Hvector(2, 2, 12), 1, 0, []int32{0, 1, 3, 4}},
			{element.Indexed([]int{2, 0, 1}, []int{5, 99, 1}), 1, 0, []int32{5, 6, 1}},
			{element.Hindexed([]int{2, 1}, []int{20, 4}), 1, 0, []int32{5, 6, 1}},
			{element.IndexedBlock(2, []int{4, 0}), 1, 0, []int32{4, 5, 0, 1}},
			{element.HindexedBlock(2, []int{4, 16}), 1, 0, []int32{1, 2, 4, 5}},
			{element.Indexed(nil, nil), 5, 0, nil},
			{mpi.Struct([]int{1, 1}, []int{0, 12}, []*mpi.Datatype{element.Vector(3, 1, 0), element}), 1, 0, []int32{0, 0, 0, 3}},
			{element.Subarray(grid, []int{2, 2}, []int{1, 2}, mpi.OrderC), 1, 0, []int32{6, 7, 10, 11}},
			{element.Subarray(grid, []int{2, 2}, []int{1, 2}, mpi.OrderFortran), 1, 0, []int32{7, 8, 10, 11}},
			{element.Darray(3, 1, grid, byColumns, []int{0, 0}, []int{1, 3}, mpi.OrderC), 1, 0, []int32{1, 5, 9}},
		} {
			buf := []int32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}
			if world.Rank() == 0 {
				must.Do(t, mpi.Send(world, buf, 1, 0, mpi.As(test.datatype, test.count), mpi.Origin(test.origin)))
				continue
			}
			n, _ := mpi.Count[int32](must.Get(mpi.Recv(world, buf, 0, 0))(t))
			if !slices.Equal(buf[:n], test.want) {
				t.Errorf("%v sends %v, want %v", test.datatype, buf[:n], test.want)
			}
		}
	})
}

func TestBadDatatypeIsRefusedBeforeAnyByteMoves(t *testing.T) {
	double := mpi.TypeOf[float64]()
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		buf := make([]float64, 10)
		waiting := mpi.Isend(world, []float64{7}, 0, 1)
		for _, test := range []struct {
			option mpi.Option
			class  mpi.Class
			phrase string
		}{
			{mpi.As(double.Vector(4, 2, 3), 1), mpi.ErrBuffer, "reaches outside the slice"},
			{mpi.As(double.Vector(2, 1, -1), 1), mpi.ErrBuffer, "reaches outside the slice"},
			{mpi.As(double, 1<<61), mpi.ErrCount, "overflow"},
			{mpi.As(double.Vector(1<<40, 1<<40, 1), 1), mpi.ErrValueTooLarge, "Vector: the size or the bounds overflow"},
			{mpi.As(double.Vector(-1, 1, 1).Resized(0, 8), 1), mpi.ErrCount, "Vector: count -1 is negative"},
			{mpi.As(mpi.TypeOf[int64](), 1), mpi.ErrType, "int64 does not fit a slice of float64"},
			{mpi.As(double.Hvector(2, 1, 12), 1), mpi.ErrType, "does not fit"},
			{mpi.As(mpi.TypeOf[struct{ Name string }](), 1), mpi.ErrType, "field Name is a string"},
			{mpi.As((*mpi.Datatype)(nil).Dup(), 1), mpi.ErrType, "nil"},
		} {
			must.Fail(t, mpi.Send(world, buf, 0, 0, test.option), test.class, "Send", test.phrase)
			_, err := mpi.Recv(world, buf, 0, 1, test.option)
			must.Fail(t, err, test.class, "Recv", test.phrase)
		}
		if _, sent, _ := world.Iprobe(0, 0); sent || buf[0] != 0 {
			t.Error("a refused call moved data")
		}
		must.Get(mpi.Recv(world, buf, 0, 1))(t)
		must.Get(waiting.Wait())(t)
	})
}

func TestStatusCountsInstancesAndElements(t *testing.T) {
	record := mpi.TypeOf[struct {
		A int16
		B [2]float64
	}]()
	var status mpi.Status
	for elements, instances := range []int{0, 0, 0, 1, 1, 1, 2} {
		must.Do(t, status.SetElements(record, elements))
		if n, whole := status.Elements(record); n != elements || !whole {
			t.Errorf("%d elements read back as %d, %v", elements, n, whole)
		}
		if n, whole := status.Count(record); n != instances || whole != (elements%3 == 0) {
			t.Errorf("%d elements are %d instances, %v", elements, n, whole)
		}
	}
	if _, whole := status.Count(nil); whole {
		t.Error("a message is a whole number of nil datatypes")
	}
	must.Fail(t, status.SetElements(record, -1), mpi.ErrCount, "SetElements")
	must.Fail(t, mpi.SetCount[int](&status, -1), mpi.ErrCount, "SetCount")
	must.Fail(t, mpi.SetCount[string](&status, 1), mpi.ErrType, "SetCount")
	must.Fail(t, mpi.SetCount[int](nil, 1), mpi.ErrArg, "SetCount")
}

func TestDatatypeReportsItsBoundsAndArguments(t *testing.T) {
	resized := mpi.TypeOf[int32]().Resized(6, -9)
	row := resized.Contiguous(3)
	lb, extent := row.Extent()
	trueLB, trueExtent := row.TrueExtent()
	if got := []int{row.Size(), lb, extent, trueLB, trueExtent}; !slices.Equal(got, []int{12, -12, 9, -18, 22}) {
		t.Errorf("size and bounds are %v", got)
	}
	vector := resized.Hvector(3, 2, 40)
	nInts, nAddresses, nTypes, combiner := vector.Envelope()
	ints, addresses, types := vector.Contents()
	if nInts != 2 || nAddresses != 1 || nTypes != 1 || combiner != mpi.CombinerHvector ||
		!slices.Equal(ints, []int{3, 2}) || addresses[0] != 40 || types[0] != resized {
		t.Errorf("made by %v of %v, %v and %v", combiner, ints, addresses, types)
	}
	for _, bad := range []*mpi.Datatype{nil, row.Contiguous(-1)} {
		if _, extent := bad.Extent(); bad.Err() == nil || bad.Size() != 0 || extent != 0 {
			t.Errorf("%v has no error, or a size", bad)
		}
	}
}
