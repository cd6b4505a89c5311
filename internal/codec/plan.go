package codec

import (
	"encoding"
	"encoding/gob"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A plan is what there is to know about a Go type in order to encode or decode it.
type plan struct {
	goType reflect.Type
	kind   kind
	size   int
	flat   bool // its memory holds no pointer, and is its encoding
	local  bool // of kindNothing: it means nothing to another rank, so it must be zero

	key, elem *plan
	fields    []field

	decodesGob, decodesBinary bool

	schema      func() []byte
	description atomic.Pointer[[]byte] // for use inside an interface, once known
	own, other  atomic.Pointer[cachedConversion]
	boxes       sync.Pool
}

type field struct {
	name   string
	offset int
	plan   *plan
}

var (
	plans      sync.Map // from reflect.Type to a finished *plan
	planningMu sync.Mutex
)

func planOf(t reflect.Type) *plan {
	if p, ok := plans.Load(t); ok {
		return p.(*plan)
	}
	planningMu.Lock()
	defer planningMu.Unlock()
	started := planner{}
	root := started.plan(t)
	for goType, p := range started {
		plans.Store(goType, p)
	}
	return root
}

// A planner holds the plans that others must not see yet, since a recursive type refers to its own.
type planner map[reflect.Type]*plan

var basicKinds = map[reflect.Kind]kind{
	reflect.Bool: kindBool, reflect.Float32: kindFloat, reflect.Float64: kindFloat,
	reflect.Complex64: kindComplex, reflect.Complex128: kindComplex,
	reflect.Int: kindInt, reflect.Int8: kindInt, reflect.Int16: kindInt, reflect.Int32: kindInt, reflect.Int64: kindInt,
	reflect.Uint: kindUint, reflect.Uint8: kindUint, reflect.Uint16: kindUint, reflect.Uint32: kindUint,
	reflect.Uint64: kindUint, reflect.Uintptr: kindUint,
}

func (started planner) plan(t reflect.Type) *plan {
	if p, ok := plans.Load(t); ok {
		return p.(*plan)
	}
	if p, ok := started[t]; ok {
		return p
	}
	p := &plan{goType: t, size: int(t.Size())}
	p.schema = sync.OnceValue(func() []byte { return writeSchema(p) })
	p.decodesGob = reflect.PointerTo(t).Implements(reflect.TypeFor[gob.GobDecoder]())
	p.decodesBinary = reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]())
	started[t] = p
	switch k := t.Kind(); {
	case declares[gob.GobEncoder](t):
		p.kind = kindGob
	case declares[encoding.BinaryMarshaler](t):
		p.kind = kindBinary
	case t == reflect.TypeFor[sync.Mutex]() || t == reflect.TypeFor[sync.RWMutex]():
		p.kind = kindNothing // The sender may well hold it, and nobody at the receiver would unlock it.
	case p.size == 0:
		p.kind, p.flat = kindStruct, true
	case basicKinds[k] != kindNothing:
		p.kind, p.flat = basicKinds[k], true
	case k == reflect.String:
		p.kind = kindString
	case k == reflect.Interface:
		p.kind = kindInterface
	case k == reflect.Pointer:
		p.kind, p.elem = kindPointer, started.plan(t.Elem())
	case k == reflect.Slice:
		p.kind, p.elem = kindSlice, started.plan(t.Elem())
	case k == reflect.Map:
		p.kind, p.key, p.elem = kindMap, started.plan(t.Key()), started.plan(t.Elem())
	case k == reflect.Array:
		p.kind, p.elem = kindArray, started.plan(t.Elem())
		p.flat = p.elem.flat
	case k == reflect.Struct && !isHandle(t):
		p.kind = kindStruct
		started.planFields(p)
	default:
		p.kind, p.local = kindNothing, true
	}
	return p
}

// leftOut is the plan of a field with the tag `mpi:"-"`.
var leftOut = &plan{kind: kindNothing}

func (started planner) planFields(p *plan) {
	flat := true
	for f := range p.goType.Fields() {
		part := leftOut
		if f.Tag.Get("mpi") != "-" {
			part = started.plan(f.Type)
		}
		flat = flat && part.flat // An unfinished plan is not flat, rightly: only a pointer can lead back to it.
		if f.Name != "_" {
			p.fields = append(p.fields, field{f.Name, int(f.Offset), part})
		}
	}
	p.flat = flat
}

// handlePackages keep descriptors, or pointers whose identity matters, in unexported fields. A copy of those would
// look right and name something else.
var handlePackages = []string{"internal/poll", "os", "reflect", "time", "unique", "github.com/muster-mpi/muster/internal/comm"}

func isHandle(t reflect.Type) bool {
	for f := range t.Fields() {
		if f.Name != "_" && slices.Contains(handlePackages, f.PkgPath) {
			return true
		}
	}
	return false
}

// declares reports whether t or *t has the method of GobEncoder or BinaryMarshaler, and not merely from an embedded field: such a
// method knows nothing of t's other fields.
func declares[Interface any](t reflect.Type) bool {
	wanted := reflect.TypeFor[Interface]()
	if !reflect.PointerTo(t).Implements(wanted) {
		return false
	}
	if t.Kind() != reflect.Struct {
		return true
	}
	for f := range t.Fields() {
		if f.Anonymous && (f.Type.Implements(wanted) || reflect.PointerTo(f.Type).Implements(wanted)) {
			return hasSource(t, wanted, t) || hasSource(reflect.PointerTo(t), wanted, t)
		}
	}
	return true
}

// hasSource reports whether a receiver's method was written for the type owner. Package reflect cannot tell, but the
// compiler gives a promoted method no source file.
func hasSource(receiver, wanted, owner reflect.Type) bool {
	var method reflect.Method
	var ok bool
	if wanted == reflect.TypeFor[gob.GobEncoder]() { // With a name that is no constant, the linker would keep every method in the program.
		method, ok = receiver.MethodByName("GobEncode")
	} else {
		method, ok = receiver.MethodByName("MarshalBinary")
	}
	name, _, _ := strings.Cut(owner.Name(), "[")
	if !ok || name == "" {
		return false
	}
	function := runtime.FuncForPC(method.Func.Pointer())
	file, _ := function.FileLine(function.Entry())
	// If the embedded field's method is inlined at the very start, the file is that one's, and so is the name.
	plain := strings.NewReplacer("(*", "", ")", "", "[...]", "").Replace(function.Name())
	return file != "<autogenerated>" && strings.HasSuffix(plain, "."+name+"."+method.Name)
}
