//go:build linux

package backtrace

import (
	"debug/elf"
	"encoding/binary"
	"runtime"
	"sort"
	"strings"
)

// This file reads the call frame information of .eh_frame (DWARF 5, section 6.4, and the Linux Standard Base).

// DWARF's numbers of the stack and frame pointers.
var spColumn, fpColumn = func() (uint64, uint64) {
	if runtime.GOARCH == "arm64" {
		return 31, 29
	}
	return 7, 6
}()

// A cursor reads little-endian values. Past the end it reads zeros.
type cursor []byte

func (c *cursor) take(n uint64) cursor {
	n = min(n, uint64(len(*c)))
	taken := (*c)[:n]
	*c = (*c)[n:]
	return taken
}

func (c *cursor) fixed(size uint64) uint64 {
	var word [8]byte
	copy(word[:], c.take(size))
	return binary.LittleEndian.Uint64(word[:])
}

func (c *cursor) leb128() (value uint64, bits uint) {
	for more := true; more; bits += 7 {
		b := c.fixed(1)
		value, more = value|b&0x7f<<bits, b >= 0x80
	}
	return value, bits
}

func (c *cursor) unsigned() uint64 {
	value, _ := c.leb128()
	return value
}

// signed values are in two's complement, as are all offsets here.
func (c *cursor) signed() uint64 {
	value, bits := c.leb128()
	spare := 64 - min(bits, 64)
	return uint64(int64(value<<spare) >> spare)
}

// encoded reads a pointer of a DW_EH_PE format, without adding what it is relative to.
func (c *cursor) encoded(format uint64) uint64 {
	switch format & 0xf {
	case 0x1, 0x9:
		return c.unsigned()
	case 0x2, 0xa:
		return c.fixed(2)
	case 0x3, 0xb:
		return c.fixed(4)
	}
	return c.fixed(8)
}

// A rule says how to get a value of the caller: from a register or the canonical frame address (CFA), plus an offset,
// and then perhaps from the memory there.
type rule struct {
	kind           ruleKind
	column, offset uint64
}

type ruleKind uint8

const (
	unchanged ruleKind = iota
	unknown
	fromRegister
	atRegister
	atCFA
)

// A row has the rules at one instruction.
type row struct{ cfa, fp, ra rule }

// A frameProgram computes the rows of a function.
type frameProgram struct {
	row
	initial                      row
	saved                        []row
	codeUnit, dataUnit, raColumn uint64
	location, target             uint64
}

// rowAt also returns where the function starts. Addresses are the file's.
func (o *object) rowAt(pc uint64) (r row, start uint64, found bool) {
	start, fde := o.findEntry(pc)
	entry := cursor(o.at(fde))
	entry = entry.take(entry.fixed(4))
	common := cursor(o.at(fde + 4 - entry.fixed(4)))
	common = common.take(common.fixed(4))
	if len(entry) == 0 || len(common) == 0 {
		return row{}, 0, false
	}
	common.take(4 + 1) // the id and the version
	augmentation, _, _ := strings.Cut(string(common), "\x00")
	common.take(uint64(len(augmentation)) + 1)
	p := frameProgram{codeUnit: common.unsigned(), dataUnit: common.signed(), raColumn: common.unsigned(), location: start, target: pc}
	var format uint64
	augmented := strings.HasPrefix(augmentation, "z")
	if augmented {
		data := common.take(common.unsigned())
		for _, letter := range augmentation {
			switch letter {
			case 'R':
				format = data.fixed(1)
			case 'P':
				data.encoded(data.fixed(1))
			case 'L':
				data.take(1)
			}
		}
	}
	entry.encoded(format) // the start again
	size := entry.encoded(format)
	if augmented {
		entry.take(entry.unsigned())
	}
	found = pc-start < size && p.run(common)
	p.initial = p.row
	found = found && p.run(entry)
	return p.row, start, found
}

// findEntry searches the table of .eh_frame_hdr, in the one encoding that linkers write.
func (o *object) findEntry(pc uint64) (start, fde uint64) {
	const usual, entrySize = "\x01\x1b\x03\x3b", 8
	for _, segment := range o.file.Progs {
		table := cursor(o.at(segment.Vaddr))
		if segment.Type != elf.PT_GNU_EH_FRAME || string(table.take(4)) != usual {
			continue
		}
		table.take(4)
		table = table.take(entrySize * table.fixed(4))
		address := func(offset int) uint64 {
			return segment.Vaddr + uint64(int32(binary.LittleEndian.Uint32(table[offset:])))
		}
		if i := sort.Search(len(table)/entrySize, func(i int) bool { return address(i*entrySize) > pc }) - 1; i >= 0 {
			return address(i * entrySize), address(i*entrySize + 4)
		}
	}
	return 0, 1 << 63
}

func (p *frameProgram) set(column uint64, r rule) {
	switch column {
	case fpColumn:
		p.fp = r
	case p.raColumn:
		p.ra = r
	}
}

func (p *frameProgram) restore(column uint64) {
	if column == fpColumn {
		p.fp = p.initial.fp
	} else {
		p.set(column, p.initial.ra)
	}
}

// run reports false for an instruction that it does not know.
func (p *frameProgram) run(code cursor) bool {
	for len(code) > 0 && p.location <= p.target {
		op := code.fixed(1)
		operand := op & 0x3f
		if op > 0x3f {
			op &^= 0x3f
		}
		switch op {
		case 0x00, 0x2d: // nop, AARCH64_negate_ra_state
		case 0x40: // advance_loc
			p.location += operand * p.codeUnit
		case 0x02, 0x03, 0x04: // advance_loc1, 2 and 4
			p.location += code.fixed(1<<(op-2)) * p.codeUnit
		case 0x80: // offset
			p.set(operand, rule{kind: atCFA, offset: code.unsigned() * p.dataUnit})
		case 0x05: // offset_extended
			p.set(code.unsigned(), rule{kind: atCFA, offset: code.unsigned() * p.dataUnit})
		case 0x11: // offset_extended_sf
			p.set(code.unsigned(), rule{kind: atCFA, offset: code.signed() * p.dataUnit})
		case 0xc0: // restore
			p.restore(operand)
		case 0x06: // restore_extended
			p.restore(code.unsigned())
		case 0x07: // undefined
			p.set(code.unsigned(), rule{kind: unknown})
		case 0x08: // same_value
			p.set(code.unsigned(), rule{})
		case 0x09: // register
			p.set(code.unsigned(), rule{kind: fromRegister, column: code.unsigned()})
		case 0x0a: // remember_state
			p.saved = append(p.saved, p.row)
		case 0x0b: // restore_state
			if last := len(p.saved) - 1; last >= 0 {
				p.row, p.saved = p.saved[last], p.saved[:last]
			}
		case 0x0c: // def_cfa
			p.cfa = rule{fromRegister, code.unsigned(), code.unsigned()}
		case 0x12: // def_cfa_sf
			p.cfa = rule{fromRegister, code.unsigned(), code.signed() * p.dataUnit}
		case 0x0d: // def_cfa_register
			p.cfa.kind, p.cfa.column = fromRegister, code.unsigned()
		case 0x0e: // def_cfa_offset
			p.cfa.offset = code.unsigned()
		case 0x13: // def_cfa_offset_sf
			p.cfa.offset = code.signed() * p.dataUnit
		case 0x0f: // def_cfa_expression
			p.cfa = expression(code.take(code.unsigned()), fromRegister)
		case 0x10: // expression
			p.set(code.unsigned(), expression(code.take(code.unsigned()), atRegister))
		case 0x2e: // GNU_args_size
			code.unsigned()
		default:
			return false
		}
	}
	return true
}

// expression knows those of a function that realigns its stack: a register plus an offset, perhaps dereferenced.
func expression(code cursor, kind ruleKind) rule {
	const breg0, deref = 0x70, "\x06"
	r := rule{kind, code.fixed(1) - breg0, code.signed()}
	if kind == fromRegister && string(code) == deref {
		r.kind = atRegister
	} else if len(code) > 0 {
		r.kind = unknown
	}
	return r
}
