package mpi_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestPackedBytesAndTypedMessagesAreInterchangeable(t *testing.T) {
	type sample struct {
		Valid bool
		Value float64
	}
	samples := []sample{{true, 1.5}, {false, -2}, {true, 9}}
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		packed := make([]byte, must.Get(world.PackSize(3, mpi.TypeOf[sample]()))(t))
		position := must.Get(mpi.Pack(world, samples[:1], packed, 0))(t)
		position = must.Get(mpi.Pack(world, samples[1:], packed, position))(t)
		got := make([]sample, 3)
		must.Get(mpi.Sendrecv(world, packed, 0, 0, got, 0, 0))(t)
		if position != 27 || len(packed) != 27 || !slices.Equal(got, samples) {
			t.Errorf("%d of %d packed bytes arrive as %v", position, len(packed), got)
		}

		clear(packed)
		must.Get(mpi.Sendrecv(world, samples, 0, 0, packed, 0, 0))(t)
		clear(got)
		position = must.Get(mpi.Unpack(world, packed, 9, got, mpi.As(mpi.TypeOf[sample]().Vector(2, 1, 2), 1)))(t)
		if position != 27 || !slices.Equal(got, []sample{samples[1], {}, samples[2]}) {
			t.Errorf("unpacked %v up to position %d", got, position)
		}
	})
}

func TestPackingRefusesAShortBufferAndWritesNothing(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		values, packed := []int32{1, 2}, make([]byte, 10)
		for name, call := range map[string]func(position int) (int, error){
			"Pack":           func(at int) (int, error) { return mpi.Pack(world, values, packed, at) },
			"Unpack":         func(at int) (int, error) { return mpi.Unpack(world, packed, at, values) },
			"PackExternal":   func(at int) (int, error) { return mpi.PackExternal(values, packed, at) },
			"UnpackExternal": func(at int) (int, error) { return mpi.UnpackExternal(packed, at, values) },
		} {
			for at, class := range map[int]mpi.Class{3: mpi.ErrTruncate, -1: mpi.ErrArg, 11: mpi.ErrArg} {
				position, err := call(at)
				must.Fail(t, err, class, name+":", "position")
				if position != at || values[0] != 1 || !bytes.Equal(packed, make([]byte, 10)) {
					t.Errorf("%s at %d changed something", name, at)
				}
			}
		}
		_, err := mpi.Pack(world, []string{""}, packed, 0)
		must.Fail(t, err, mpi.ErrType, "pointers")
		_, err = world.PackSize(-1, mpi.TypeOf[int]())
		must.Fail(t, err, mpi.ErrCount, "PackSize")
		_, err = mpi.PackExternalSize(1, nil)
		must.Fail(t, err, mpi.ErrType, "nil")
	})
}

func TestExternal32SurvivesARoundTrip(t *testing.T) {
	type record struct {
		Flag bool
		N    int
		Z    complex64
	}
	records, got := []record{{true, -1 << 40, 1 + 2i}, {false, 3, -4i}}, make([]record, 2)
	packed := make([]byte, 1+must.Get(mpi.PackExternalSize(2, mpi.TypeOf[record]()))(t))
	written := must.Get(mpi.PackExternal(records, packed, 1))(t)
	read := must.Get(mpi.UnpackExternal(packed, 1, got))(t)
	if written != 35 || read != 35 || len(packed) != 35 || !slices.Equal(got, records) {
		t.Errorf("wrote up to %d, read up to %d of %d, got %v", written, read, len(packed), got)
	}
}
