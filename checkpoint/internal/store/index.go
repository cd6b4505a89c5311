package store

import (
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/muster-mpi/muster/internal/errclass"
)

const (
	maxName      = 255
	maxDims      = 32
	maxIndexSize = 256 << 20
)

// A Kind says how the ranks hold an item.
type Kind string

// The kinds.
const (
	PerRank     Kind = "per-rank"    // one dimension, with a block for each rank in order
	Replicated  Kind = "replicated"  // one dimension, one block
	Distributed Kind = "distributed" // any blocks
)

// An Index lists what a file holds.
type Index struct {
	Items []Entry `json:"items"`
}

// An Entry describes an item as an array that is cut into blocks.
type Entry struct {
	Name        string  `json:"name"`
	Kind        Kind    `json:"kind"`
	Type        string  `json:"type"`
	ElementSize int     `json:"element_size"`
	Shape       []int   `json:"shape"`
	Blocks      []Block `json:"blocks"`
}

// A Block is a box whose elements are stored together, in row-major order.
type Block struct {
	Box
	Offset int `json:"offset"`
}

// TypeName describes a type without pointers by its structure, so that it survives a change of name or package.
func TypeName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Int:
		return "int64"
	case reflect.Uint, reflect.Uintptr:
		return "uint64"
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), TypeName(t.Elem()))
	case reflect.Struct:
		var fields []string
		for field := range t.Fields() {
			if field.Name != "_" {
				fields = append(fields, field.Name+" "+TypeName(field.Type))
			}
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	}
	return t.Kind().String()
}

// Bytes returns the stored size of a box of the entry's elements.
func (e *Entry) Bytes(b Box) int { return Volume(b.Size...) * e.ElementSize }

// Check tests the entry's limits and that its blocks lie within its shape, but not that they fill it.
func (e *Entry) Check() error {
	switch {
	case e.Name == "" || len(e.Name) > maxName || !utf8.ValidString(e.Name):
		return errclass.New(errclass.Arg, "the name %.40q is not 1 to %d bytes of UTF-8", e.Name, maxName)
	case len(e.Shape) == 0 || len(e.Shape) > maxDims:
		return errclass.New(errclass.Dims, "%q has %d dimensions, and must have 1 to %d", e.Name, len(e.Shape), maxDims)
	case Volume(Volume(e.Shape...), e.ElementSize) < 0:
		return errclass.New(errclass.Dims, "%q has the shape %v, which is negative or too large", e.Name, e.Shape)
	}
	for _, b := range e.Blocks {
		if !b.Within(e.Shape) {
			return errclass.New(errclass.Dims, "%q has a block of size %v at %v, which is not within its shape %v",
				e.Name, b.Size, b.Start, e.Shape)
		}
	}
	return nil
}

// checkWhole is Check, and also tests that each element is in one block.
func (e *Entry) checkWhole() error {
	if err := e.Check(); err != nil {
		return err
	}
	if i, j, found := findOverlap(e.Blocks, len(e.Shape)); found {
		return errclass.New(errclass.Dims, "the blocks of %q from ranks %d and %d overlap", e.Name, i, j)
	}
	covered := 0
	for _, b := range e.Blocks {
		covered += Volume(b.Size...)
	}
	if whole := Volume(e.Shape...); covered != whole {
		return errclass.New(errclass.Dims, "the blocks of %q cover only %d of its %d elements", e.Name, covered, whole)
	}
	return nil
}

// check tests an index whose blocks must be stored before the offset end.
func (x *Index) check(end int) error {
	names := map[string]bool{}
	for _, e := range x.Items {
		if err := e.checkWhole(); err != nil {
			return err
		}
		if names[e.Name] {
			return fmt.Errorf("%q is listed twice", e.Name)
		}
		names[e.Name] = true
		if (e.Kind == PerRank || e.Kind == Replicated) && len(e.Shape) != 1 {
			return fmt.Errorf("%q is %s, but has %d dimensions", e.Name, e.Kind, len(e.Shape))
		}
		room := end
		for _, b := range e.Blocks {
			room -= e.Bytes(b.Box)
			if room < 0 || b.Offset < headerSize || b.Offset > end-e.Bytes(b.Box) {
				return fmt.Errorf("a block of %q lies outside the file", e.Name)
			}
		}
	}
	return nil
}

// names lists the first few entries for a message.
func names(entries []Entry) string {
	const most = 20
	var list []string
	for _, e := range entries[:min(len(entries), most)] {
		list = append(list, e.Name)
	}
	if len(entries) > most {
		return fmt.Sprintf("%q and %d more", list, len(entries)-most)
	}
	return fmt.Sprintf("%q", list)
}
