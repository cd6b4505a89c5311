//go:build cgo && linux

package main

/*
#include "local.h"

typedef struct { MPI_Aint extent; int code; } measured;

static measured call_extent(intptr_t f, intptr_t datatype, intptr_t state) {
	measured m = {0};
	m.code = ((MPI_Datarep_extent_function *)muster_callee(f))((MPI_Datatype)datatype, &m.extent, (void *)state);
	return m;
}

static int call_conversion(intptr_t f, int large, intptr_t user, intptr_t datatype, MPI_Count count, void *stored,
		MPI_Offset position, intptr_t state) {
	if (large) {
		return ((MPI_Datarep_conversion_function_c *)muster_callee(f))((void *)user, (MPI_Datatype)datatype, count, stored, position, (void *)state);
	}
	return ((MPI_Datarep_conversion_function *)muster_callee(f))((void *)user, (MPI_Datatype)datatype, (int)count, stored, position, (void *)state);
}
*/
import "C"

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/file"
	"github.com/muster-mpi/muster/internal/raw"
)

var datareps = struct {
	sync.Mutex
	byName map[string]*file.Representation
}{byName: map[string]*file.Representation{
	file.Native.Name: file.Native, file.Internal.Name: file.Internal, file.External32.Name: file.External32,
}}

// representation also finds the standard's names in upper case, as Fortran programs write them.
func (c *Call) representation(name string) *file.Representation {
	datareps.Lock()
	defer datareps.Unlock()
	for _, spelling := range []string{name, strings.ToLower(name)} {
		if r := datareps.byName[spelling]; r != nil {
			return r
		}
	}
	c.refuse(errclass.New(errclass.UnsupportedDatarep,
		"there is no data representation %q: use native, internal, external32 or one from MPI_Register_datarep", name))
	return file.Native
}

// A datarep is the program's functions for a representation.
type datarep struct {
	extent, state Address
	large         bool
}

func RegisterDatarep(c *Call, name string, read, write, extent, state Address) error {
	c.concerns(&nullFile)
	if name == "" || len(name) >= MPI_MAX_DATAREP_STRING {
		return errclass.New(errclass.Arg, "the name of a data representation has 1 to %d bytes, not %d", MPI_MAX_DATAREP_STRING-1, len(name))
	}
	if !extent.real() {
		return nullArgument("dtype_file_extent_fn")
	}
	datareps.Lock()
	defer datareps.Unlock()
	if datareps.byName[name] != nil {
		return errclass.New(errclass.DupDatarep, "the data representation %q is already defined", name)
	}
	d := datarep{extent, state, c.large}
	datareps.byName[name] = &file.Representation{
		Name: name, Size: d.size,
		Encode: func(b file.Batch) error { return d.convert(write, b, (*datatype.Cursor).Pack) },
		Decode: func(b file.Batch) error { return d.convert(read, b, (*datatype.Cursor).Unpack) },
	}
	return nil
}

func (d datarep) size(kind datatype.Kind, basic *datatype.Type) (int, error) {
	m := C.call_extent(word(d.extent), word(predefinedHandle(kind, basic)), word(d.state))
	return int(m.extent), conversionFailure("the extent callback", m.code)
}

// predefinedHandle returns that of basic, or else that of the first type of the kind, which is one of C's own.
func predefinedHandle(kind datatype.Kind, basic *datatype.Type) Handle {
	found := Handle(MPI_DATATYPE_NULL)
	for h := Handle(MPI_DATATYPE_NULL); h.predefined(); h++ {
		switch t := datatypes.find(h); {
		case t == nil:
		case (*t).Type == basic:
			return h
		case found == MPI_DATATYPE_NULL && (*t).Kind() == kind && (*t).Size() == kind.Size():
			found = h
		}
	}
	return found
}

// convert copies the bytes as they are if the function is MPI_CONVERSION_FN_NULL.
func (d datarep) convert(function Address, b file.Batch, plain func(*datatype.Cursor, []byte) int) error {
	if !function.real() {
		if len(b.Stored) != b.To-b.From {
			return fmt.Errorf("without a conversion function, %d bytes of memory cannot be %d in the file", b.To-b.From, len(b.Stored))
		}
		var cursor datatype.Cursor
		cursor.Reset(b.Buffer)
		cursor.Seek(b.From)
		plain(&cursor, b.Stored)
		return nil
	}
	t := b.Token.(*Datatype)
	h := t.handle
	if !t.permanent { // The program may free its own handle while a nonblocking access runs.
		h = t.share()
		defer datatypes.remove(h)
	}
	// A nonblocking access runs on a goroutine of the library's.
	const callback = "the conversion callback"
	var code C.int
	err := thisRank.Load().Engine.CallProgram(errclass.Site{Op: callback, Rank: rankInJob()}, func() {
		code = C.call_conversion(word(function), C.int(raw.Bit[int](d.large)), C.intptr_t(uintptr(b.Buffer.Base)), word(h),
			C.MPI_Count(b.Count), unsafe.Pointer(&b.Stored[0]), C.MPI_Offset(b.First), word(d.state))
	})
	return cmp.Or(err, conversionFailure(callback, code))
}

// conversionFailure does not pass the code on, since the standard asks for MPI_ERR_CONVERSION.
func conversionFailure(callback string, code C.int) error {
	if code == MPI_SUCCESS {
		return nil
	}
	return fmt.Errorf("%s returned error %d", callback, code)
}
