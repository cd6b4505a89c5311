package codec

import (
	"bytes"
	"fmt"
	"slices"
)

// A conversion decodes values of the sender's type into the receiver's.
type conversion struct {
	wire      *wireType
	plan      *plan
	raw       bool // the encoding is the receiver's memory
	key, elem *conversion
	fields    []fieldConversion // in the sender's order
}

type fieldConversion struct {
	offset     int
	conversion *conversion
}

type cachedConversion struct {
	schema     []byte
	conversion *conversion
}

// conversionFor remembers the conversion from p's own schema, and from the latest other one.
func conversionFor(schema []byte, p *plan) (*conversion, error) {
	cache := &p.own
	if !bytes.Equal(schema, p.schema()) {
		cache = &p.other
	}
	if known := cache.Load(); known != nil && bytes.Equal(schema, known.schema) {
		return known.conversion, nil
	}
	wire, err := readSchema(schema)
	if err != nil {
		return nil, err
	}
	c, err := matcher{}.match(wire, p)
	if err == nil {
		cache.Store(&cachedConversion{bytes.Clone(schema), c})
	}
	return c, err
}

type matcher map[typePair]*conversion

type typePair struct {
	wire *wireType
	plan *plan
}

// match lets the types differ as gob does: in their names, in the widths of numbers, in pointers to the same thing, in
// the order of fields, and by fields that only the receiver has.
func (m matcher) match(w *wireType, p *plan) (c *conversion, err error) {
	if c, ok := m[typePair{w, p}]; ok {
		return c, nil
	}
	c = &conversion{wire: w, plan: p}
	m[typePair{w, p}] = c
	switch {
	case w.kind == kindPointer && p.kind == kindPointer:
		c.elem, err = m.match(w.elem, p.elem)
	case w.kind == kindPointer:
		c.elem, err = m.match(w.elem, p)
	case w.kind == kindNothing:
	case p.kind == kindPointer:
		c.elem, err = m.match(w, p.elem)
	case w.kind == kindGob && p.decodesGob, w.kind == kindBinary && p.decodesBinary:
	case w.kind != p.kind, w.kind == kindGob, w.kind == kindBinary, w.kind == kindArray && w.count != p.goType.Len():
		err = fmt.Errorf("a %v cannot hold the %v that was sent", p.goType, w)
	case w.kind == kindStruct:
		err = m.matchFields(c)
	case w.kind == kindMap:
		if c.key, err = m.match(w.key, p.key); err != nil {
			return nil, inside("[key]", err)
		}
		fallthrough
	case w.kind == kindArray, w.kind == kindSlice:
		if c.elem, err = m.match(w.elem, p.elem); err != nil {
			return nil, inside("[]", err)
		}
		c.raw = p.flat && c.elem.raw
	default:
		c.raw = p.flat && w.count == p.size
	}
	return c, err
}

func (m matcher) matchFields(c *conversion) error {
	w, p := c.wire, c.plan
	raw := p.flat && w.minSize == p.size && len(w.fields) == len(p.fields)
	offset, matched := w.count, make([]bool, len(p.fields))
	for _, sent := range w.fields {
		own := field{plan: leftOut}
		if i := slices.IndexFunc(p.fields, func(f field) bool { return f.name == sent.name }); i >= 0 && !matched[i] {
			own, matched[i] = p.fields[i], true
		}
		if own.plan == leftOut && sent.wire.kind != kindNothing {
			return inside("."+sent.name, fmt.Errorf("it was sent, but %v has no place for it", p.goType))
		}
		part, err := m.match(sent.wire, own.plan)
		if err != nil {
			return inside("."+sent.name, err)
		}
		c.fields = append(c.fields, fieldConversion{own.offset, part})
		raw = raw && part.raw && own.offset == offset
		offset += sent.wire.minSize + sent.padding
	}
	c.raw = raw
	return nil
}
