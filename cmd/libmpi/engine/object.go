//go:build cgo && linux

package main

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/attr"
	"github.com/muster-mpi/muster/internal/errclass"
)

// A kind is the noun for the objects that an error handler or an attribute key is made for.
type kind string

const (
	commKind    kind = "communicator"
	typeKind    kind = "datatype"
	winKind     kind = "window"
	fileKind    kind = "file"
	sessionKind kind = "session"
)

// An object is what communicators, datatypes, windows, files and sessions have in common.
type object struct {
	kind   kind
	handle Handle
	attrs  attr.List[*object]
	// builtin answers for the predefined attribute keys. It is nil if the object has none.
	builtin func(key int) (value Address, found bool)

	// ownErrhandler says that the program has set a handler on this very object.
	ownErrhandler atomic.Bool
	// fast says that the front has what it needs for fast calls.
	fast atomic.Bool

	// The objects mutex guards these.
	name       string
	errhandler *Errhandler
}

// objects guards names, error handlers and reference counts, none of which is on the message path.
var objects sync.Mutex

// close deletes the attributes and lets go of the error handler. If a callback fails, the object lives on.
func (o *object) close() error {
	if err := o.attrs.Clear(o); err != nil {
		return err
	}
	objects.Lock()
	defer objects.Unlock()
	o.errhandler.release()
	return nil
}

func SetName(o *object, name string) {
	objects.Lock()
	defer objects.Unlock()
	o.name = strings.TrimRight(name[:min(len(name), MPI_MAX_OBJECT_NAME-1)], " ")
}

func nameOf(o *object) string {
	objects.Lock()
	defer objects.Unlock()
	return o.name
}

var (
	files = newTable[*File]("file", MPI_FILE_NULL, "MPI_FILE_NULL", errclass.File)
	// nullFile has the handler for errors without a file, which new files inherit.
	nullFile = object{kind: fileKind, handle: MPI_FILE_NULL, errhandler: errorsReturn}
)

func (c *Call) fileOrDefault(h Handle) *object {
	o := &nullFile
	if h != MPI_FILE_NULL {
		if f := files.get(c, h); f != nil {
			o = &f.object
		}
	}
	c.concerns(o)
	return o
}
