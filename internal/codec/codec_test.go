package codec_test

import (
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand"
	"net/netip"
	"os"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/quick"
	"time"
	"unique"

	"github.com/muster-mpi/muster/internal/codec"
)

func encode[T any](t testing.TB, v T) *codec.Message {
	t.Helper()
	m := codec.NewMessage()
	if err := codec.Encode(m, v); err != nil {
		t.Fatalf("encoding a %T: %v", v, err)
	}
	return m
}

func receive[To, From any](t *testing.T, v From) To {
	t.Helper()
	m := encode(t, v)
	got, err := codec.Decode[To](m)
	if err != nil {
		t.Fatalf("decoding a %T as a %T: %v", v, got, err)
	}
	clear(m.Data)
	m.Release()
	return got
}

func wantAs[To, From any](t *testing.T, v From, want To) {
	t.Helper()
	if got := receive[To](t, v); !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func wantWhole[T any](t *testing.T, v T) { t.Helper(); wantAs(t, v, v) }

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || len(err.Error()) > 400 {
			t.Errorf("got the error %.500v, want a short one with %q", err, part)
		}
	}
}

func wantRefused[T any](t *testing.T, v T, parts ...string) {
	t.Helper()
	wantError(t, codec.Encode(codec.NewMessage(), v), parts...)
}

func wantMismatch[To, From any](t *testing.T, v From, parts ...string) {
	t.Helper()
	got, err := codec.Decode[To](encode(t, v))
	wantError(t, err, parts...)
	if !reflect.ValueOf(&got).Elem().IsZero() {
		t.Errorf("got %#v beside the error", got)
	}
}

type padded struct {
	A int8
	B float64
	C bool
}

type mixed struct {
	Flat    []padded
	Rows    [][]int16
	Names   map[string]*[2]string
	Pointer **uint8
	Z       complex64
	Set     map[padded]struct{}
	Empties []struct{}
}

type node struct {
	left, right *node
	held        any
}

type hidden struct {
	Shown  int
	count  int
	names  []string
	padded // embedded, and unexported
	*node
}

type shape interface{ area() int }
type square struct{ Side, colour int }

func (s square) area() int { return s.Side * s.Side }

// A sealed has methods that refuse its zero value, and a field that only they can leave out.
type sealed struct {
	text *string
	done chan int
}

func (s sealed) MarshalBinary() ([]byte, error) {
	if *s.text == "" {
		return nil, errEmpty
	}
	return []byte(*s.text), nil
}

func (s *sealed) UnmarshalBinary(data []byte) error {
	s.text = new(string(data))
	return nil
}

var errEmpty = errors.New("empty")

func init() {
	gob.Register(square{})
	gob.Register(&sealed{})
	gob.Register([]any{})
	gob.Register(map[string]any{})
}

func TestRandomValuesArriveWhole(t *testing.T) {
	check := func(v mixed) bool { return reflect.DeepEqual(receive[mixed](t, v), v) }
	if err := quick.Check(check, &quick.Config{Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func TestUnexportedAndEmbeddedFieldsArrive(t *testing.T) {
	wantWhole(t, hidden{1, 2, []string{"a"}, padded{3, 4, true}, &node{held: 5}})
	wantWhole(t, hidden{node: &node{}})
}

func TestNilEmptyAndZeroStayApart(t *testing.T) {
	wantWhole(t, mixed{})
	wantWhole(t, mixed{Flat: []padded{}, Rows: [][]int16{nil, {}}, Names: map[string]*[2]string{"": nil, "a": {}}, Pointer: new(*uint8)})
	wantWhole(t, mixed{Pointer: new(new(uint8)), Set: map[padded]struct{}{}, Empties: make([]struct{}, 1000)})
	wantWhole(t, []*int{nil, new(0)})
	wantWhole(t, map[struct{}]struct{}{{}: {}})
	wantWhole(t, make([]func(), 100))
}

func TestFloatsKeepTheirBits(t *testing.T) {
	type reading struct {
		X    float64
		Unit string
	}
	for _, bits := range []uint64{1 << 63, 0x7ff0000000000123, 1} {
		if got := math.Float64bits(receive[reading](t, reading{X: math.Float64frombits(bits)}).X); got != bits {
			t.Errorf("%#x arrived as %#x", bits, got)
		}
	}
}

func TestInterfaceKeepsItsExactType(t *testing.T) {
	wantWhole(t, []any{nil, 0, "", square{1, 2}, &square{}, (*square)(nil), []int{}, map[string]any{"a": []any{1.5}}, sealed{text: new("a")}})
	wantWhole(t, map[any]shape{1: square{3, 4}, "a": nil})
	wantRefused(t, node{held: padded{}}, "field held", "padded", "gob.Register")
	wantMismatch[[]shape](t, []any{7}, "element [0]", "cannot hold the int")
}

type stamped struct {
	time.Time
	Note string
}

type counted struct {
	*big.Int
	Note string
}

// An override has methods of its own beside those of its embedded field.
type override[T any] struct {
	time.Time
	done chan T
}

func (override[T]) GobEncode() ([]byte, error) { return []byte{1}, nil }
func (o *override[T]) GobDecode([]byte) error  { o.Time = time.Unix(7, 0); return nil }

func TestOwnMethodsAreUsed(t *testing.T) {
	type record struct {
		When    time.Time
		big     big.Int
		Ratio   *big.Rat
		Address netip.Addr
		Unset   sealed
	}
	wantWhole(t, record{When: time.Unix(1e9, 5).UTC(), big: *big.NewInt(-9), Ratio: big.NewRat(1, 3), Address: netip.IPv6Loopback()})
	wantAs(t, time.Unix(1, 0).UTC(), stamped{Time: time.Unix(1, 0).UTC()})
	wantAs(t, sealed{new("a"), make(chan int)}, sealed{text: new("a")})
	wantAs(t, override[int]{done: make(chan int)}, override[int]{Time: time.Unix(7, 0)})
	err := codec.Encode(codec.NewMessage(), []sealed{{text: new("")}})
	wantError(t, err, "element [0]")
	if !errors.Is(err, errEmpty) {
		t.Errorf("%v does not wrap the method's error", err)
	}
}

func TestMethodOfAnEmbeddedFieldDoesNotHideTheOthers(t *testing.T) {
	wantWhole(t, stamped{time.Unix(1e9, 0).UTC(), "kept"})
	wantWhole(t, []counted{{big.NewInt(4), "kept"}, {nil, "too"}})
	wantWhole(t, struct {
		stamped
		More int
	}{stamped{Note: "kept"}, 1})
}

func TestWhatIsLocalToAProcessIsRefusedByName(t *testing.T) {
	type job struct {
		Done chan int
		run  func()
		Log  *os.File
		Name unique.Handle[string]
		Zone *time.Location
	}
	wantWhole(t, job{})
	wantRefused(t, job{Done: make(chan int)}, "field Done", "chan int")
	wantRefused(t, map[string][]job{"a": {{}, {run: func() {}}}}, `element ["a"][1].run`, "func()")
	wantRefused(t, job{Log: os.Stderr}, "field Log", "os.File")
	wantRefused(t, job{Name: unique.Make("a")}, "field Name")
	wantRefused(t, job{Zone: time.FixedZone("a", 1)}, "field Zone")
}

func TestMutexArrivesUnlockedAndTaggedFieldZero(t *testing.T) {
	type guarded struct {
		mu    sync.Mutex
		Cache int `mpi:"-"`
		N     int
	}
	sent := &guarded{Cache: 1, N: 2}
	sent.mu.Lock()
	wantAs(t, sent, &guarded{N: 2})
}

func TestCycleIsRefused(t *testing.T) {
	ring := &node{}
	ring.left = &node{right: ring}
	wantRefused(t, ring, "field left.right", "contains itself")
	list, table := []any{nil}, map[string]any{}
	list[0], table["self"] = list, table
	wantRefused(t, list, "element [0][0]", "contains itself")
	wantRefused(t, table, `["self"]`, "contains itself")
}

func TestNestingIsLimited(t *testing.T) {
	type link struct{ next *link }
	var list *link
	for range codec.MaxDepth {
		list = &link{list}
	}
	length := 0
	for l := receive[*link](t, list); l != nil; l = l.next {
		length++
	}
	if length != codec.MaxDepth {
		t.Errorf("%d links arrived", length)
	}
	wantRefused(t, &link{list}, "field next.next", fmt.Sprint(codec.MaxDepth))
}

func TestSharedPointerIsSentOnce(t *testing.T) {
	top := &node{}
	for range 100 { // There are 2^100 paths.
		top = &node{left: top, right: top}
	}
	if got := receive[*node](t, top); got.left != got.right || got.left == top.left {
		t.Errorf("the two pointers arrived as %p and %p", got.left, got.right)
	}
	one := new(1)
	wantAs(t, []*int{one, one}, []int{1, 1})
}

func TestReceiversTypeMayDifferWhereNothingIsLost(t *testing.T) {
	type wider struct {
		Extra string
		C     *bool
		B     float32
		A     int
	}
	wantAs(t, []padded{{-3, 0.5, true}}, []*wider{{"", new(true), 0.5, -3}})
	wantAs(t, &padded{1, 2, false}, padded{1, 2, false})
	wantAs(t, map[uint8]complex64{200: 1i}, map[uint64]complex128{200: 1i})
	type ab struct{ A, B int }
	type ba struct{ B, A int }
	wantAs(t, []ab{{1, 2}}, []ba{{2, 1}})
	wantAs(t, struct {
		A int
		F func()
	}{A: 1}, ab{A: 1})
}

func TestReceiverThatWouldLoseSomethingFails(t *testing.T) {
	type short struct{ A, B float64 }
	wantMismatch[[]struct{ A float64 }](t, []short{}, "element [].B", "no place")
	wantMismatch[padded](t, short{}, "field A", "int8 cannot hold the float64")
	wantMismatch[[]int8](t, []int{1, 128}, "element [1]", "128")
	wantMismatch[[]uint8](t, []uint{256}, "256")
	wantMismatch[float32](t, 0.1, "0.1")
	wantMismatch[uint](t, 1, "int64")
	wantMismatch[[3]int](t, [2]int{}, "length 2")
	wantMismatch[[]int](t, []*int{nil}, "element [0]", "nil pointer")
	wantMismatch[struct{}](t, time.Now(), "GobEncode")
}

func TestLongFlatSlicesAreDetachedWithoutACopy(t *testing.T) {
	type grid struct {
		Name  string
		Cells []padded
		Small []float32
	}
	sent := grid{"a", make([]padded, 1<<15), []float32{1}}
	sent.Cells[77].B = 2
	m := codec.NewMessage()
	m.Detach = true
	if err := codec.Encode(m, sent); err != nil || len(m.Blocks) != 1 || len(m.Data) > 200 {
		t.Fatalf("got %d bytes, %d blocks and the error %v", len(m.Data), len(m.Blocks), err)
	}
	if got, err := codec.Decode[grid](m); err != nil || !reflect.DeepEqual(got, sent) || &got.Cells[0] != &sent.Cells[0] {
		t.Errorf("the cells were changed or copied, with the error %v", err)
	}
	type other struct {
		Name  string
		Cells []struct {
			C bool
			B float32
			A int
		}
		Small []float64
	}
	if got, err := codec.Decode[other](m); err != nil || len(got.Cells) != len(sent.Cells) || got.Cells[77].B != 2 {
		t.Errorf("the cells were not converted, with the error %v", err)
	}
}

type everything struct {
	Mixed  mixed
	Hidden hidden
	Keys   map[any]*everything
	When   stamped
	Lists  []everything
}

// FuzzDecode checks that any bytes give an error, or a value that can be sent on, with memory in proportion.
func FuzzDecode(f *testing.F) {
	shared := &node{held: square{1, 2}}
	whole := encode(f, everything{
		mixed{[]padded{{}}, [][]int16{{1}}, map[string]*[2]string{"a": {}}, new(new(uint8)), 1, map[padded]struct{}{{}: {}}, nil},
		hidden{node: &node{shared, shared, []any{"a"}}}, map[any]*everything{1: {}}, stamped{Time: time.Unix(1, 0)}, []everything{{}},
	}).Data
	f.Add(whole)
	random := rand.New(rand.NewSource(1))
	for range 200 {
		damaged := []byte(string(whole))
		damaged[random.Intn(len(damaged))] = byte(random.Intn(256))
		f.Add(damaged)
	}
	f.Add(encode(f, struct{ Mixed *struct{ Rows [][]int } }{}).Data)
	f.Fuzz(func(t *testing.T, data []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		v, err := codec.Decode[everything](&codec.Message{Data: data})
		runtime.ReadMemStats(&after)
		// gob, which reads the samples, takes up to 10 MiB on trust, more than once.
		if used := after.TotalAlloc - before.TotalAlloc; used > 64<<20+2000*uint64(len(data)) {
			t.Errorf("%d bytes took %d of memory", len(data), used)
		}
		if err == nil {
			encode(t, v)
		}
	})
}

func TestTruncatedMessageIsRefused(t *testing.T) {
	whole := encode(t, []any{"text", square{1, 2}, []int{3}}).Data
	for n := range whole {
		if v, err := codec.Decode[[]any](&codec.Message{Data: whole[:n]}); err == nil {
			t.Errorf("%d of %d bytes gave %v", n, len(whole), v)
		}
	}
}
