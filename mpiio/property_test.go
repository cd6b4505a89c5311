package mpiio_test

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/datatype/typetest"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
	"github.com/muster-mpi/muster/mpitest"
)

// A part is one rank's access in a trial, and the file offset of each of its bytes.
type part struct {
	disp, at int
	tile     *mpi.Datatype
	memory   typetest.Model
	count    int
	offsets  []int
}

// nestedTile returns a random nested type in a slot of its own, with the other ranks' slots as its hole.
func nestedTile(g *typetest.Generator) (m typetest.Model, end int) {
	for {
		m = g.Any(3)
		offsets := m.Offsets(1)
		if len(offsets) > 0 && offsets[0] >= 0 && slices.IsSorted(offsets) && !m.Overlaps(1) && slices.Max(offsets) < 2000 {
			return m, slices.Max(offsets) + 1
		}
	}
}

// nestedViews gives the ranks alternate slots.
func nestedViews(g *typetest.Generator, parts []part) (period int, tiles [][]int) {
	models := make([]typetest.Model, len(parts))
	for i := range parts {
		var end int
		models[i], end = nestedTile(g)
		parts[i].disp, period = period, period+end+g.Rand.IntN(3)
	}
	for i, m := range models {
		parts[i].tile, tiles = (*mpi.Datatype)(m.Resized(0, period).Type), append(tiles, m.Offsets(1))
	}
	return period, tiles
}

// dealtViews deals out short blocks, some of them empty, to the ranks and to nobody.
func dealtViews(g *typetest.Generator, parts []part) (period int, tiles [][]int) {
	lengths, displs := make([][]int, len(parts)+1), make([][]int, len(parts)+1)
	tiles = make([][]int, len(parts)+1)
	for range 1 + g.Rand.IntN(40) {
		owner, length := g.Rand.IntN(len(tiles)), g.Rand.IntN(1<<g.Rand.IntN(9))
		lengths[owner], displs[owner] = append(lengths[owner], length), append(displs[owner], period)
		for range length {
			tiles[owner], period = append(tiles[owner], period), period+1
		}
	}
	for i := range parts {
		parts[i].tile = byteType.Indexed(lengths[i], displs[i]).Resized(0, period)
	}
	return period, tiles
}

func randomParts(g *typetest.Generator, ranks int) []part {
	parts := make([]part, ranks)
	views := nestedViews
	if g.Rand.IntN(2) == 0 {
		views = dealtViews
	}
	period, tiles := views(g, parts)
	header := g.Rand.IntN(100)
	for i := range parts {
		p, tile := &parts[i], tiles[i]
		p.disp, p.at, p.memory = p.disp+header, g.Rand.IntN(2*len(tile)+1), typetest.Basic(datatype.Byte)
		if g.Rand.IntN(2) == 0 {
			p.memory = g.Receivable(2)
		}
		if size := p.memory.Type.Size(); len(tile) > 0 {
			p.count = g.Rand.IntN(2 + 6*len(tile)/size)
		}
		for place := p.at; place < p.at+p.count*p.memory.Type.Size(); place++ {
			p.offsets = append(p.offsets, p.disp+place/len(tile)*period+tile[place%len(tile)])
		}
	}
	return parts
}

func (p *part) options(m typetest.Memory) []mpi.Option {
	return []mpi.Option{mpi.As((*mpi.Datatype)(p.memory.Type), p.count), mpi.Origin(m.Origin)}
}

// serially returns what a file becomes when the parts are written a byte at a time.
func serially(file []byte, parts []part) []byte {
	for rank, p := range parts {
		for i, b := range p.memory.Memory(p.count, byte(rank)).Packed() {
			file = append(file, make([]byte, max(p.offsets[i]+1-len(file), 0))...)
			file[p.offsets[i]] = b
		}
	}
	return file
}

func TestRandomViewsMatchASerialModel(t *testing.T) {
	const ranks, trials = 4, 80
	everywhere(t, ranks, func(t *testing.T, world *mpi.Comm, path string) {
		f := must.Get(mpiio.Open(world, path, mpiio.ReadWrite|mpiio.Create|mpiio.DeleteOnClose))(t)
		for seed := range uint64(trials) {
			g := typetest.New(seed)
			parts, old := randomParts(g, ranks), bytes.Repeat([]byte{0xee}, g.Rand.IntN(3000))
			want, p := serially(slices.Clone(old), parts), &parts[world.Rank()]
			writer, reader := forms[byte]()[g.Rand.IntN(4)], forms[byte]()[g.Rand.IntN(4)]
			chunk := max(1+g.Rand.IntN(1<<(6+g.Rand.IntN(9))), len(want)/40)
			hints := hint("cb_buffer_size", strconv.Itoa(chunk), "cb_nodes", strconv.Itoa(1+g.Rand.IntN(ranks)), "collective_buffering", "true")
			what := fmt.Sprintf("seed %d, %s write, %s read", seed, writer.name, reader.name)

			must.Do(t, f.SetSize(0))
			must.Do(t, f.SetView(0, byteType, byteType, mpiio.Native))
			once(t, world, func() error { return must.Err(mpiio.Write(f, old, mpiio.Own())) })
			must.Do(t, f.SetView(p.disp, byteType, p.tile, mpiio.Native, hints))
			source := p.memory.Memory(p.count, byte(world.Rank()))
			equal(t, what+": the count", must.Get(writer.write(f, source.Bytes, mpiio.At(p.at), p.options(source)...))(t), len(p.offsets))
			must.Do(t, world.Barrier())
			wantFile(t, what, path, want)

			end := min(g.Rand.IntN(2*len(want)+1), len(want))
			must.Do(t, f.SetSize(end))
			present, _ := slices.BinarySearch(p.offsets, end)
			target := p.memory.Memory(p.count, 0x55)
			read := target.Unpacked(source.Packed()[:present])
			equal(t, what+": the count read", must.Get(reader.read(f, target.Bytes, mpiio.At(p.at), p.options(target)...))(t), present)
			must.Same(t, what+": memory", target.Bytes, read)
		}
		must.Do(t, f.Close())
	}, mpitest.Hosts(2))
}
