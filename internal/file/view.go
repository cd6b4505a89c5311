package file

import (
	"cmp"
	"hash/crc32"
	"iter"
	"math"
	"sort"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
)

// DisplacementCurrent starts the view of a sequential file at its shared pointer.
const DisplacementCurrent = -1

// A View is the part of a file that a rank sees, as the user describes it.
type View struct {
	Disp            int
	Etype, Filetype *datatype.Type
	Representation  *Representation
}

// A view is a checked View. Its stream is the bytes of the tiles, which repeat from Disp on. A position is an offset in
// the stream, and an offset is one in the file.
type view struct {
	View
	tile      *datatype.Type // the filetype as it lies in the file
	unit      int            // the size of an etype in the file
	ascending bool           // later positions have greater offsets
}

var byteView = &view{View{0, datatype.Byte, datatype.Byte, Native}, datatype.Byte, 1, true}

func newView(given View, writable bool) (*view, error) {
	if given.Representation == nil {
		return nil, errclass.New(errclass.UnsupportedDatarep, "the data representation is nil")
	}
	etype, etypeErr := given.Representation.inFile(given.Etype)
	tile, tileErr := given.Representation.inFile(given.Filetype)
	if err := cmp.Or(etypeErr, tileErr); err != nil {
		return nil, err
	}
	if err := cmp.Or(checkOrder("etype", etype, writable), checkOrder("filetype", tile, writable)); err != nil {
		return nil, err
	}
	switch {
	case etype.Size() == 0:
		return nil, errclass.New(errclass.Type, "the etype is empty")
	case tile.Size()%etype.Size() != 0:
		return nil, errclass.New(errclass.Type, "the filetype's %d bytes are not a whole number of etypes of %d", tile.Size(), etype.Size())
	}
	_, ascending := tile.Ascends(2)
	return &view{given, tile, etype.Size(), ascending}, nil
}

// checkOrder fails with the class that programs written for MPICH expect.
func checkOrder(role string, t *datatype.Type, writable bool) error {
	lowest, _ := t.TrueBounds()
	switch starts, apart := t.Ascends(1); {
	case lowest < 0:
		return errclass.New(errclass.IO, "the %s has the negative displacement %d", role, lowest)
	case !starts:
		return errclass.New(errclass.IO, "the displacements of the %s must not decrease", role)
	case writable && !apart:
		return errclass.New(errclass.IO, "the %s overlaps itself, which only a read-only file allows", role)
	}
	return nil
}

// SetView changes the view and puts both pointers at its start. It is collective. Problem is what the caller found
// wrong with its arguments.
func (f *File) SetView(op string, given View, hints info.Info, problem error) error {
	return f.collectively(op, func() error {
		h, hintsErr := f.hints.Load().with(hints, f.comm.Size())
		v, viewErr := newView(given, f.mode&ReadOnly == 0)
		common := cmp.Or(v, byteView)
		same := h.vote(common.unit, int(crc32.ChecksumIEEE([]byte(common.Representation.Name))))
		if err := f.agree(op, cmp.Or(problem, viewErr, f.checkDisp(given.Disp), hintsErr), same...); err != nil {
			return err
		}
		current, err := f.moveShared(op, func(int64) int64 { return 0 })
		if err == nil && v.Disp == DisplacementCurrent {
			v.Disp, err = f.view.Load().byteOffset(current)
		}
		if err == nil {
			f.engine.Lock()
			defer f.engine.Unlock()
			f.own = 0
			f.view.Store(v)
			f.hints.Store(h)
		}
		return err
	})
}

func (f *File) checkDisp(disp int) error {
	switch {
	case disp == DisplacementCurrent && f.mode&Sequential == 0:
		return errclass.New(errclass.Arg, "displacement -1, the current one, is only for a sequential file")
	case disp < DisplacementCurrent:
		return errclass.New(errclass.Arg, "displacement %d is negative", disp)
	}
	return nil
}

// View returns the view.
func (f *File) View(op string) (View, error) {
	return query(f, op, func() (View, error) { return f.view.Load().View, nil })
}

// ByteOffset returns where in the file an offset of the view lies.
func (f *File) ByteOffset(op string, etypes int) (int, error) {
	return query(f, op, func() (int, error) { return f.view.Load().byteOffset(etypes) })
}

// TypeExtent returns the extent of a type in the file.
func (f *File) TypeExtent(op string, t *datatype.Type) (int, error) {
	return query(f, op, func() (int, error) {
		stored, err := f.view.Load().Representation.inFile(t)
		if err != nil {
			return 0, err
		}
		return stored.Extent(), nil
	})
}

func (v *view) byteOffset(etypes int) (int, error) {
	if v.tile.Size() == 0 && etypes >= 0 {
		return v.Disp, nil
	}
	position, err := v.locate(etypes, 1)
	if err != nil {
		return 0, err
	}
	return v.offset(position), nil
}

// locate checks an access of size bytes at an offset in etypes, and returns where in the stream it starts.
func (v *view) locate(etypes, size int) (int, error) {
	// With this much room to spare, no sum of two offsets overflows.
	const farthest = math.MaxInt / 4
	if etypes < 0 {
		return 0, errclass.New(errclass.Arg, "offset %d is negative", etypes)
	}
	if size == 0 {
		return 0, nil
	}
	if etypes <= farthest/v.unit && size <= farthest && v.Disp <= farthest {
		position := etypes * v.unit
		if lo, hi, err := v.tile.Span(v.tiles(position + size)); err == nil && hi <= farthest && v.Disp+lo >= 0 {
			return position, nil
		}
	}
	return 0, errclass.New(errclass.Arg, "%d bytes at offset %d of the view lie outside what any file can hold", size, etypes)
}

// tiles returns how many hold the positions before end.
func (v *view) tiles(end int) int { return (end-1)/v.tile.Size() + 1 }

// runs yields the offset and length of each run of bytes in a range of the stream, with those that touch joined.
func (v *view) runs(position, size int) iter.Seq2[int, int] {
	return func(yield func(offset, length int) bool) {
		if size == 0 {
			return
		}
		start, length, left := 0, 0, size
		for disp, n := range v.tile.Runs(v.tiles(position+size), position) {
			if disp != start+length {
				if length > 0 && !yield(v.Disp+start, length) {
					return
				}
				start, length = disp, 0
			}
			n = min(n, left)
			length, left = length+n, left-n
			if left == 0 {
				break
			}
		}
		yield(v.Disp+start, length)
	}
}

// offset returns that of one position.
func (v *view) offset(position int) int {
	if v.tile.Dense() {
		first, _ := v.tile.TrueBounds()
		return v.Disp + first + position
	}
	for offset := range v.runs(position, 1) {
		return offset
	}
	return v.Disp
}

// span returns offsets that enclose a range of the stream, which is not empty.
func (v *view) span(position, size int) (lo, hi int) {
	if v.ascending {
		return v.offset(position), v.offset(position+size-1) + 1
	}
	lo, hi, _ = v.tile.Span(v.tiles(position + size))
	return v.Disp + lo, v.Disp + hi
}

// before returns how many bytes of a range of an ascending stream lie before an offset.
func (v *view) before(offset, position, size int) int {
	return sort.Search(size, func(i int) bool { return v.offset(position+i) >= offset })
}

// end returns the first etype that starts after a file of the given size.
func (v *view) end(size int) int {
	tiles := 1
	if v.tile.Extent() > 0 {
		tiles += max(size-v.Disp, 0) / v.tile.Extent()
	}
	return (v.before(size, 0, tiles*v.tile.Size()) + v.unit - 1) / v.unit
}

// typicalLength returns the mean length of the first few runs.
func typicalLength(runs iter.Seq2[int, int]) int {
	const sample = 32
	count, total := 0, 0
	for _, length := range runs {
		count, total = count+1, total+length
		if count == sample {
			break
		}
	}
	return total / max(count, 1)
}
