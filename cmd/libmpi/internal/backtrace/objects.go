//go:build linux

// Package backtrace finds where the threads of a C, C++ or Fortran program are, from within its process.
//
// It unwinds by itself, and reads stacks through /proc, so that a wrong guess or a thread that has moved on costs a
// frame and never the process. The unwinder of libgcc would crash on those, and takes locks.
package backtrace

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"
	"sync"
	"syscall"
)

// A Process is this one. The zero value is ready, and any goroutine may use it.
type Process struct {
	// Demangle, if set, returns the C++ name of a symbol.
	Demangle func(symbol string) string

	patience patience

	mu       sync.Mutex
	mappings []*mapping
}

// A mapping is a range of executable memory.
type mapping struct {
	start, end, offset, inode uint64
	path                      string
	object                    func() *object // nil if it cannot be read
}

// An object is an ELF file as it is loaded.
type object struct {
	file  *elf.File
	image []byte
	bias  uint64 // from the file's addresses to the process's
	names
}

var (
	engineLibrary = regexp.MustCompile(`^libmuster_engine\.so`)
	mpiLibrary    = regexp.MustCompile(`^lib(mpi(_abi|fort|fort_abi|_mpifh)?|muster_engine)\.so`)
	systemLibrary = regexp.MustCompile(`^(\[vdso\]|ld-|lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+|gfortran|gomp|omp|[atm]san)[.-])`)
)

func (m *mapping) is(library *regexp.Regexp) bool { return library.MatchString(path.Base(m.path)) }

// mappingOf returns nil for an address that is not in the code of a file.
func (p *Process) mappingOf(pc uint64) *mapping {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m := p.findLocked(pc); m != nil {
		return m
	}
	maps, _ := os.ReadFile("/proc/thread-self/maps") // Without /proc there are no frames.
	var mappings []*mapping
	for line := range strings.Lines(string(maps)) {
		m := &mapping{}
		var permissions, device string
		_, err := fmt.Sscanf(line, "%x-%x %s %x %s %d", &m.start, &m.end, &permissions, &m.offset, &device, &m.inode)
		name := strings.IndexAny(line, "/[")
		if err != nil || name < 0 || !strings.Contains(permissions, "x") {
			continue
		}
		m.path, m.object = strings.TrimSuffix(line[name:], "\n"), sync.OnceValue(m.open)
		if old := p.findLocked(m.start); old != nil && old.start == m.start && old.path == m.path {
			m = old
		}
		mappings = append(mappings, m)
	}
	p.mappings = mappings
	return p.findLocked(pc)
}

func (p *Process) findLocked(pc uint64) *mapping {
	for _, m := range p.mappings {
		if m.start <= pc && pc < m.end {
			return m
		}
	}
	return nil
}

func (m *mapping) open() *object {
	image := m.image()
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return nil
	}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_X != 0 && m.offset < segment.Off+segment.Filesz {
			return &object{file: file, image: image, bias: m.start - m.offset + segment.Off - segment.Vaddr}
		}
	}
	return nil
}

// image maps the file, so that the ranks of a host share one copy of its debug information.
func (m *mapping) image() []byte {
	if m.path == "[vdso]" {
		mem := openMemory()
		defer mem.close()
		return mem.read(m.start, int(m.end-m.start))
	}
	const program = "/proc/thread-self/exe" // It still leads to a program that has been rebuilt meanwhile.
	name := m.path
	if target, _ := os.Readlink(program); target == name {
		name = program
	}
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	image, _ := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_PRIVATE)
	return image
}

// at returns the rest of the segment that has an address of the file's.
func (o *object) at(address uint64) []byte {
	for _, s := range o.file.Progs {
		if s.Type == elf.PT_LOAD && address-s.Vaddr < s.Filesz && s.Off+s.Filesz <= uint64(len(o.image)) {
			return o.image[s.Off+address-s.Vaddr : s.Off+s.Filesz]
		}
	}
	return nil
}
