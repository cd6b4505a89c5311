// Command unwind tells debuggers how to get from the engine's Go code back to the C program that called it. It adds a
// .debug_frame section to the linked library whose path it is given.
//
// Go runs on stacks of its own, whose ends lead nowhere. So one rule covers all Go code, and steps over every Go frame to the
// C function that entered Go. The rule is not in .eh_frame, where an unwinder inside the process would crash on the few
// instructions for which it is wrong.
package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"log"
	"os"
	"slices"
)

var order = binary.LittleEndian

func main() {
	log.SetFlags(0)
	log.SetPrefix("unwind: ")
	if len(os.Args) != 2 {
		log.Fatal("give the path of the engine")
	}
	image, err := os.ReadFile(os.Args[1])
	if err == nil {
		image, err = addRule(image)
	}
	if err == nil {
		err = os.WriteFile(os.Args[1], image, 0o777)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func addRule(image []byte) ([]byte, error) {
	const section = ".debug_frame"
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil || file.Machine != elf.EM_X86_64 || file.Section(section) != nil {
		return image, err
	}
	symbols, err := file.Symbols()
	if err != nil {
		return nil, err
	}
	addresses := map[string]uint64{}
	for _, s := range symbols {
		addresses[s.Name] = s.Value
	}
	start, end := addresses["runtime.text"], addresses["runtime.etext"]
	if start == 0 || end <= start {
		return nil, errors.New("the library has no symbols for the bounds of Go's code")
	}
	return addSection(image, section, rule(start, end))
}

// rule returns DWARF call frame information. R14 holds a goroutine, and g.m.g0.sched.sp is where runtime.cgocallback left
// the thread's own stack. Above that lie its frame and crosscall2's, which has C's registers and return address.
func rule(start, end uint64) []byte {
	const (
		defineCFA, savedAt      = 0x0f, 0x80
		fromR14, load, add      = 0x70 + 14, 0x06, 0x23
		offsetOfM, offsetOfSP   = 48, 56
		cgocallback, crosscall2 = 40, 80 // the sizes of their frames
		rbx, rbp, returnAddress = 3, 6, 16
		version, wordsDownwards = 1, 0x78
	)
	common := []byte{0xff, 0xff, 0xff, 0xff, version, 0, 1, wordsDownwards, returnAddress}
	cfa := []byte{fromR14, offsetOfM, load, load, add, offsetOfSP, load, add, cgocallback + crosscall2}
	description := order.AppendUint64(order.AppendUint64(make([]byte, 4), start), end-start)
	description = append(append(description, defineCFA, byte(len(cfa))), cfa...)
	for i, register := range []byte{returnAddress, rbp, rbx, 12, 13, 14, 15} {
		description = append(description, savedAt|register, byte(i+1))
	}
	var data []byte
	for _, entry := range [][]byte{common, description} {
		entry = append(entry, make([]byte, (12-len(entry)%8)%8)...)
		data = append(order.AppendUint32(data, uint32(len(entry))), entry...)
	}
	return data
}

// addSection appends the data, and new copies of the section names and the section headers.
func addSection(image []byte, name string, data []byte) ([]byte, error) {
	var header elf.Header64
	if _, err := binary.Decode(image, order, &header); err != nil {
		return nil, err
	}
	sections := make([]elf.Section64, header.Shnum)
	if _, err := binary.Decode(image[header.Shoff:], order, sections); err != nil {
		return nil, err
	}
	place := func(data []byte) (offset, size uint64) {
		image = append(image, make([]byte, -len(image)&7)...)
		offset, image = uint64(len(image)), append(image, data...)
		return offset, uint64(len(data))
	}
	names := &sections[header.Shstrndx]
	added := elf.Section64{Name: uint32(names.Size), Type: uint32(elf.SHT_PROGBITS), Addralign: 8}
	added.Off, added.Size = place(data)
	names.Off, names.Size = place(slices.Concat(image[names.Off:][:names.Size], []byte(name+"\x00")))
	header.Shoff, _ = place(nil)
	header.Shnum++
	if _, err := binary.Encode(image, order, header); err != nil {
		return nil, err
	}
	return binary.Append(image, order, append(sections, added))
}
