package codec

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"reflect"
	"sync"
)

// Programs name the types inside interfaces with gob.Register, whose table is private. So a type travels as a sample:
// the gob of an interface that holds some value of it, usually zero. The receiver decodes that and keeps only the type.
// A type's description is its sample, its number of pointers, and its schema. gob's table ignores pointers.

const (
	maxPointers     = 8 // of a type inside an interface: 2 for **T
	maxCachedSample = 16 << 10
	maxCachedTypes  = 1024
)

// describe returns the description of the type of v, which has no cycle.
func describe(p *plan, v reflect.Value) ([]byte, error) {
	if known := p.description.Load(); known != nil {
		return *known, nil
	}
	base, pointers := withoutPointers(p.goType)
	if withPointers(base, pointers) != p.goType || base.Kind() == reflect.Pointer {
		return nil, fmt.Errorf("an interface cannot carry the pointer type %v", p.goType)
	}
	sample, err := makeSample(reflect.New(base))
	isZero := err == nil
	if !isZero { // A type's own methods may refuse the zero value.
		sample, err = makeSample(v)
	}
	if err != nil {
		return nil, fmt.Errorf("an interface holds a %v, which gob.Register must have been given: %w", p.goType, err)
	}
	var e encoder
	e.counted(sample)
	e.number(pointers)
	e.counted(p.schema())
	if isZero {
		p.description.Store(&e.data)
	}
	return e.data, nil
}

func withoutPointers(t reflect.Type) (base reflect.Type, n int) {
	for ; t.Kind() == reflect.Pointer && n < maxPointers; n++ {
		t = t.Elem()
	}
	return t, n
}

func withPointers(t reflect.Type, n int) reflect.Type {
	for range n {
		t = reflect.PointerTo(t)
	}
	return t
}

// makeSample also reads the sample back, so that it is the sender who fails.
func makeSample(v reflect.Value) (sample []byte, err error) {
	defer catch(&err)
	var data bytes.Buffer
	held := v.Interface()
	if err := gob.NewEncoder(&data).Encode(&held); err != nil {
		return nil, err
	}
	_, err = typeOfSample(data.Bytes())
	return data.Bytes(), err
}

// sampleTypes maps samples to types. Only those that decode are kept.
var sampleTypes = struct {
	sync.RWMutex
	known map[string]reflect.Type
}{known: map[string]reflect.Type{}}

func typeOfSample(sample []byte) (t reflect.Type, err error) {
	sampleTypes.RLock()
	t = sampleTypes.known[string(sample)]
	sampleTypes.RUnlock()
	if t != nil {
		return t, nil
	}
	defer catch(&err)
	var held any
	if err := gob.NewDecoder(bytes.NewReader(sample)).Decode(&held); err != nil {
		return nil, err
	}
	if held == nil {
		return nil, errDamaged
	}
	t, _ = withoutPointers(reflect.TypeOf(held))
	sampleTypes.Lock()
	defer sampleTypes.Unlock()
	if len(sample) <= maxCachedSample && len(sampleTypes.known) < maxCachedTypes {
		sampleTypes.known[string(sample)] = t
	}
	return t, nil
}

// catch makes an error of the panic of a method that was given a value that the program never made.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}

// A receivedType is a description. It is resolved at its first use, so that an error names a field.
type receivedType struct {
	sample     []byte
	pointers   int
	schema     []byte
	conversion *conversion
}

func readConcrete(r *reader) receivedType {
	return receivedType{sample: r.counted(), pointers: r.atMost(maxPointers), schema: r.counted()}
}

func (t *receivedType) resolve() (*conversion, error) {
	if t.conversion != nil {
		return t.conversion, nil
	}
	base, err := typeOfSample(t.sample)
	if err != nil {
		return nil, fmt.Errorf("an interface holds a type that gob.Register must have been given at this rank too: %w", err)
	}
	t.conversion, err = conversionFor(t.schema, planOf(withPointers(base, t.pointers)))
	return t.conversion, err
}
