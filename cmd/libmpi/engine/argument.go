//go:build cgo && linux

package main

import (
	"math"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/raw"
)

// An Address is a C pointer. It stays an integer until it is known to be a real one.
type Address int

// Nothing is mapped below firstAddress, and Go stops the program if it finds such a pointer on a stack.
const firstAddress = 4096

func (a Address) real() bool { return uint(a) >= firstAddress }

func (a Address) pointer() unsafe.Pointer { return unsafe.Pointer(at[byte](int(a))) }

// at returns a C pointer as a Go one, and nil for null and the sentinels.
func at[T any](a int) *T {
	if !Address(a).real() {
		return nil
	}
	return (*T)(unsafe.Add(nil, a))
}

func nullArgument(name string) error {
	return errclass.New(errclass.Arg, "the argument %s is a null pointer", name)
}

func (c *Call) require(a int, name string) {
	if !Address(a).real() {
		c.refuse(nullArgument(name))
	}
}

// requireArray reports whether there are elements to read or write.
func (c *Call) requireArray(a, length int, name string) bool {
	const longest = 1 << 40
	switch {
	case length < 0 || length > longest:
		c.refuse(errclass.New(errclass.Count, "the length of %s is given as %d", name, length))
	case length > 0:
		c.require(a, name)
	}
	return length > 0 && c.refusal == nil
}

func pointer[T any](c *Call, a int, name string) *T {
	c.require(a, name)
	return at[T](a)
}

// array returns the program's own memory.
func array[T any](c *Call, a, length int, name string) []T {
	if !c.requireArray(a, length, name) {
		return nil
	}
	return unsafe.Slice(at[T](a), length)
}

func (c *Call) text(a int, name string) string {
	c.require(a, name)
	return textAt(Address(a))
}

// textsAt returns the strings of an array that ends with a null pointer.
func textsAt(list Address) []string {
	var texts []string
	for ; list.real() && *at[Address](int(list)) != 0; list += Address(unsafe.Sizeof(list)) {
		texts = append(texts, textAt(*at[Address](int(list))))
	}
	return texts
}

// putText stores as much of text as fits room bytes with its NUL, and returns the length stored.
func putText(a Address, room int, text string) int {
	if room <= 0 {
		return 0
	}
	to := unsafe.Slice(at[byte](int(a)), min(room, len(text)+1))
	n := copy(to[:len(to)-1], text)
	to[n] = 0
	return n
}

// Ints points to C integers whose number the prototype does not give.
type Ints struct {
	base Address
	wide bool // 64 bits each, and not 32
	name string
}

func (s Ints) get(i int) int {
	if s.wide {
		return *at[int](int(s.base) + 8*i)
	}
	return int(*at[int32](int(s.base) + 4*i))
}

func (s Ints) put(i, value int) {
	if s.wide {
		*at[int](int(s.base) + 8*i) = value
	} else {
		*at[int32](int(s.base) + 4*i) = int32(value)
	}
}

// putOrUndefined follows the standard's rule for a result that does not fit.
func (s Ints) putOrUndefined(value int) {
	if !s.wide && (value > math.MaxInt32 || value < math.MinInt32) {
		value = MPI_UNDEFINED
	}
	s.put(0, value)
}

func (s Ints) putBool(value bool) { s.put(0, raw.Bit[int](value)) }

func (s Ints) putAll(values []int, room int) {
	for i := range min(len(values), room) {
		s.put(i, values[i])
	}
}

func isTrue(value int) bool { return value != 0 }

// ints returns a copy of the first n, or nil if it refuses them.
func (c *Call) ints(s Ints, n int) []int {
	if !c.requireArray(int(s.base), n, s.name) {
		return nil
	}
	values := make([]int, n)
	for i := range values {
		values[i] = s.get(i)
	}
	return values
}

func (c *Call) bools(s Ints, n int) []bool {
	return mapped(c.ints(s, n), isTrue)
}

func (c *Call) triples(s Ints, n int) [][3]int {
	return mapped(array[[3]int32](c, int(s.base), n, s.name), func(t [3]int32) [3]int {
		return [3]int{int(t[0]), int(t[1]), int(t[2])}
	})
}

func mapped[From, To any](values []From, convert func(From) To) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}
