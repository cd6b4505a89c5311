//go:build cgo && linux

package main

/*
#include <stdint.h>

static void call_watcher(intptr_t f, intptr_t state) { ((void (*)(void *))f)((void *)state); }
*/
import "C"

import (
	"github.com/muster-mpi/muster/internal/errclass"
)

// objectKinds has the kinds that take attributes, by their null handles.
var objectKinds = map[int]kind{MPI_COMM_NULL: commKind, MPI_DATATYPE_NULL: typeKind, MPI_WIN_NULL: winKind}

// forFortran gives the call the name and the object of the Fortran call that it serves. It returns nil for no object.
func (c *Call) forFortran(name string, null, object int) *object {
	c.name = name
	switch h := Handle(object); null {
	case MPI_COMM_NULL:
		return c.Comm(h).base()
	case MPI_DATATYPE_NULL:
		return c.Datatype(h).base()
	case MPI_WIN_NULL:
		return c.Win(h).base()
	case MPI_FILE_NULL:
		return c.fileOrDefault(h)
	}
	return nil
}

// FortranRaise only checks the object if the class is MPI_SUCCESS.
func FortranRaise(c *Call, name string, null, object, class int, cause string) error {
	c.forFortran(name, null, object)
	if class == MPI_SUCCESS {
		return c.refusal
	}
	return errclass.New(errclass.Class(class), "%s", cause)
}

// A watcher is the functions by which the Fortran library moves a request's array sections. Nil has none.
type watcher struct{ onStart, onCompletion, onFree, state Address }

func FortranWatchRequest(r *Request, onStart, onCompletion, onFree, state Address) {
	r.watcher = &watcher{onStart, onCompletion, onFree, state}
}

func (w *watcher) call(function Address) { C.call_watcher(word(function), word(w.state)) }

func (w *watcher) starting() {
	if w != nil {
		w.call(w.onStart)
	}
}

// completed may be called more than once for one start.
func (w *watcher) completed() {
	if w != nil {
		w.call(w.onCompletion)
	}
}

func (w *watcher) freed() {
	if w != nil {
		w.call(w.onFree)
	}
}
