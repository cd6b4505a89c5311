package store

import (
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
)

// A Manifest is what one rank has to save.
type Manifest struct {
	PageSize int
	Items    []Entry  // in order of name, each with the rank's own block
	Sums     []uint32 // for each item, the checksum of its elements if it is replicated
}

// A Plan shares a new file out among the ranks.
type Plan struct {
	PartialName  string // the file's name while it is written
	ID           uint64
	FrameOffsets []int // rank r writes the frames from FrameOffsets[r] to before FrameOffsets[r+1]; the index follows the last

	header, index []byte `mpi:"-"` // only where the plan was made
}

// NewPlan lays out a file for the manifests of all ranks, unless they do not fit together.
func NewPlan(manifests []Manifest) (*Plan, error) {
	index := Index{Items: []Entry{}}
	for _, e := range manifests[0].Items {
		e.Blocks = nil
		index.Items = append(index.Items, e)
	}
	// NFS clients write whole pages back, so no two ranks may share one.
	pageFrames := 1
	for _, manifest := range manifests {
		pageFrames = max(pageFrames, manifest.PageSize/frameSize)
	}
	p := &Plan{ID: rand.Uint64(), FrameOffsets: []int{0}}
	offset := headerSize
	for rank, manifest := range manifests {
		if err := manifest.match(rank, &manifests[0]); err != nil {
			return nil, err
		}
		for i, own := range manifest.Items {
			if own.StoredBy(rank) {
				index.Items[i].add(Block{own.Blocks[0].Box, offset})
				offset += own.Bytes(own.Blocks[0].Box)
			}
		}
		edge := divideUp(offset, pageFrames*payloadSize) * pageFrames
		p.FrameOffsets, offset = append(p.FrameOffsets, edge), edge*payloadSize
	}
	if err := index.check(offset); err != nil {
		return nil, err
	}
	return p, p.encode(index, offset)
}

// StoredBy reports whether a rank writes its block of the item.
func (e *Entry) StoredBy(rank int) bool { return rank == 0 || e.Kind != Replicated }

func (e *Entry) add(b Block) {
	if n := len(e.Blocks); e.Kind == PerRank && n > 0 {
		b.Box = Line(e.Blocks[n-1].end(0), b.Size[0])
		e.Shape = []int{b.end(0)}
	}
	e.Blocks = append(e.Blocks, b)
}

func (p *Plan) encode(index Index, offset int) (err error) {
	p.index, err = json.Marshal(index)
	if err != nil {
		return err
	}
	if len(p.index) > maxIndexSize {
		return errclass.New(errclass.Count, "the index would take %d bytes, and may have %d: save fewer items", len(p.index), maxIndexSize)
	}
	p.header, err = binary.Append(nil, binary.LittleEndian, header{
		Preamble: preamble(version), ID: p.ID, Frames: uint64(divideUp(offset+len(p.index), payloadSize)),
		IndexOffset: uint64(offset), IndexSize: uint64(len(p.index)),
	})
	return err
}

func (o *Manifest) match(rank int, first *Manifest) error {
	if !slices.EqualFunc(o.Items, first.Items, func(a, b Entry) bool { return a.Name == b.Name }) {
		return errclass.New(errclass.NotSame, "rank %d saves %s, but rank 0 saves %s", rank, names(o.Items), names(first.Items))
	}
	for i, e := range o.Items {
		differ := func(what string, here, there any) error {
			return errclass.New(errclass.NotSame, "%q has the %s %v at rank %d, but %v at rank 0", e.Name, what, here, rank, there)
		}
		switch want := first.Items[i]; {
		case e.Kind != want.Kind:
			return differ("kind", e.Kind, want.Kind)
		case e.Type != want.Type:
			return differ("type", e.Type, want.Type)
		case e.Kind != PerRank && !slices.Equal(e.Shape, want.Shape):
			return differ("shape", e.Shape, want.Shape)
		case o.Sums[i] != first.Sums[i]:
			return errclass.New(errclass.NotSame, "%q must be equal on all ranks, but differs between ranks 0 and %d", e.Name, rank)
		}
	}
	return nil
}
