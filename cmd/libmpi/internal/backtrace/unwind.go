//go:build linux

package backtrace

import (
	"encoding/binary"
	"os"
	"runtime"
)

// Registers are those that unwinding needs. Zero stands for one that is not known.
type Registers struct{ PC, SP, FP, LR uint64 }

// A memory is the process's own, which can be read at any address without a fault.
type memory struct{ file *os.File }

func openMemory() memory {
	file, _ := os.Open("/proc/thread-self/mem") // Nothing can be read from nil.
	return memory{file}
}

func (m memory) close() { _ = m.file.Close() }

// read returns as much as is mapped.
func (m memory) read(address uint64, size int) []byte {
	data := make([]byte, size)
	n, _ := m.file.ReadAt(data, int64(address))
	return data[:n]
}

func (m memory) word(address uint64) uint64 {
	data := cursor(m.read(address, 8))
	return data.fixed(8)
}

// Calls returns the stack of a thread whose PC is a return address. Each element lies within a call instruction.
func (p *Process) Calls(r Registers) []uintptr {
	r.PC--
	return p.unwind(r)
}

func (p *Process) unwind(r Registers) (stack []uintptr) {
	const deepest = 32
	mem := openMemory()
	defer mem.close()
	for len(stack) < deepest && r.SP != 0 {
		m := p.mappingOf(r.PC)
		if m == nil {
			break
		}
		stack = append(stack, uintptr(r.PC))
		if m.is(engineLibrary) || m.object() == nil {
			break
		}
		r = m.object().caller(r, mem)
	}
	return stack
}

// caller returns zeros if there is none, or it cannot be found.
func (o *object) caller(r Registers, mem memory) Registers {
	const addressBits = 1<<48 - 1 // arm64 may sign a return address in the others
	rules, start, found := o.rowAt(r.PC - o.bias)
	if !found {
		return Registers{}
	}
	if r.FP == 0 && rules.cfa.column == fpColumn {
		r.FP = findFrame(start+o.bias, r.SP, mem, o)
	}
	cfa := rules.cfa.apply(r, 0, 0, mem)
	ra := rules.ra.apply(r, cfa, r.LR, mem) & addressBits
	if cfa == 0 || ra == 0 {
		return Registers{}
	}
	return Registers{PC: ra - 1, SP: cfa, FP: rules.fp.apply(r, cfa, r.FP, mem)}
}

func (by rule) apply(r Registers, cfa, present uint64, mem memory) uint64 {
	var base uint64
	switch {
	case by.kind == unchanged:
		return present
	case by.kind == unknown:
	case by.kind == atCFA:
		base = cfa
	case by.column == spColumn:
		base = r.SP
	case by.column == fpColumn:
		base = r.FP
	}
	switch {
	case base == 0:
		return 0
	case by.kind == fromRegister:
		return base + by.offset
	}
	return mem.word(base + by.offset)
}

// findFrame recovers the frame pointer, which the kernel does not tell of a thread that sleeps. It points just below the
// first return address on the stack that follows a call of the function.
func findFrame(function, sp uint64, mem memory, o *object) uint64 {
	const farthest, callSize, call = 256 << 10, 5, 0xe8
	if runtime.GOARCH != "amd64" {
		return 0
	}
	stack := mem.read(sp, farthest)
	for i := 8; i+8 <= len(stack); i += 8 {
		ra := binary.LittleEndian.Uint64(stack[i:])
		code := cursor(o.at(ra - o.bias - callSize))
		if code.fixed(1) == call && ra+uint64(int32(code.fixed(4))) == function {
			return sp + uint64(i) - 8
		}
	}
	return 0
}
