package datatype

import (
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
)

// cache is a hash table that only grows, keyed by the address of the runtime's type descriptor.
var cache [1 << cacheBits]atomic.Pointer[cacheEntry]

const cacheBits = 10

type cacheEntry struct {
	key  unsafe.Pointer
	t    *Type
	good *Type // t, unless that carries an error
	next *cacheEntry
}

// Of returns the type of a T: its fields without padding or blank fields, and T's size as the
// extent. If T holds pointers, the type carries an error.
func Of[T any]() *Type { return lookup((*T)(nil)) }

// Known is Of without a call, for the message path: it is given a nil *T. It returns nil if T is not good, and may do
// so if it is.
func Known(pointer any) *Type {
	key := *(*unsafe.Pointer)(unsafe.Pointer(&pointer))
	if e := bucketOf(key).Load(); e != nil && e.key == key {
		return e.good
	}
	return nil
}

func bucketOf(key unsafe.Pointer) *atomic.Pointer[cacheEntry] {
	return &cache[uint64(uintptr(key))*0x9e3779b97f4a7c15>>(64-cacheBits)]
}

// lookup returns the type of what a nil pointer would point to.
func lookup(pointer any) *Type {
	key := *(*unsafe.Pointer)(unsafe.Pointer(&pointer)) // An interface starts with its type.
	bucket := bucketOf(key)
	for e := bucket.Load(); e != nil; e = e.next {
		if e.key == key {
			return e.t
		}
	}
	return remember(bucket, key, pointer)
}

func remember(bucket *atomic.Pointer[cacheEntry], key unsafe.Pointer, pointer any) *Type {
	e := &cacheEntry{key: key, t: ofGoType(reflect.TypeOf(pointer).Elem())}
	if e.t.err == nil {
		e.good = e.t
	}
	for {
		e.next = bucket.Load()
		if bucket.CompareAndSwap(e.next, e) {
			return e.t
		}
	}
}

// goTypes maps each reflect.Type to its one Type, also where it is only a field of another.
var goTypes sync.Map

func ofGoType(goType reflect.Type) *Type {
	t, ok := goTypes.Load(goType)
	if !ok {
		t, _ = goTypes.LoadOrStore(goType, describe(goType))
	}
	return t.(*Type)
}

var goBasics = func() map[reflect.Kind]*Type {
	basics := map[reflect.Kind]*Type{}
	for goKind, kind := range map[reflect.Kind]Kind{
		reflect.Bool: Bool, reflect.Float32: Float32, reflect.Float64: Float64,
		reflect.Int8: Int8, reflect.Int16: Int16, reflect.Int32: Int32, reflect.Int64: Int64,
		reflect.Uint8: Uint8, reflect.Uint16: Uint16, reflect.Uint32: Uint32, reflect.Uint64: Uint64,
		reflect.Complex64: Complex64, reflect.Complex128: Complex128,
	} {
		basics[goKind] = Named(kind.String(), kind)
	}
	basics[reflect.Int] = basics[reflect.Int64]
	basics[reflect.Uint] = basics[reflect.Uint64]
	basics[reflect.Uintptr] = basics[reflect.Uint64]
	return basics
}()

// This does not compile where an int has fewer than 64 bits.
const _ = unsafe.Sizeof(int(0)) - 8

func describe(goType reflect.Type) *Type {
	if basic, ok := goBasics[goType.Kind()]; ok {
		return basic
	}
	switch path, pointerType := findPointer(goType); {
	case pointerType == nil:
	case path == "":
		return failed(errclass.Type, "element type %v holds pointers, which mean nothing to another rank", goType)
	default:
		return failed(errclass.Type, "element type %v holds pointers, which mean nothing to another rank: field %s is a %v",
			goType, path[1:], pointerType)
	}
	var t *Type
	switch {
	case goType.Size() == 0:
		t = Struct(nil, nil, nil)
	case goType.Kind() == reflect.Array:
		t = ofGoType(goType.Elem()).Contiguous(goType.Len())
	default:
		t = describeFields(goType)
	}
	if size := int(goType.Size()); t.lb != 0 || t.ub != size {
		t = t.Resized(0, size)
	}
	return t.asUnit(goType.String())
}

func describeFields(goType reflect.Type) *Type {
	var blockLens, displs []int
	var types []*Type
	for field := range goType.Fields() {
		if field.Name != "_" {
			blockLens = append(blockLens, 1)
			displs = append(displs, int(field.Offset))
			types = append(types, ofGoType(field.Type))
		}
	}
	return Struct(blockLens, displs, types)
}

// findPointer returns the first part of goType that is or hides a pointer, and its path (".A.B").
func findPointer(goType reflect.Type) (path string, pointerType reflect.Type) {
	switch kind := goType.Kind(); {
	case goBasics[kind] != nil || goType.Size() == 0:
		return "", nil
	case kind == reflect.Array:
		return findPointer(goType.Elem())
	case kind != reflect.Struct:
		return "", goType
	}
	for field := range goType.Fields() {
		if path, pointerType := findPointer(field.Type); pointerType != nil {
			return "." + field.Name + path, pointerType
		}
	}
	return "", nil
}
