//go:build cgo && linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
)

// An Errhandler is predefined, or the program's function for one kind of object.
type Errhandler struct {
	handle   Handle
	kind     kind
	function Address
	holders  int // the program's handles, and the objects that have it
}

var (
	errhandlers    = newTable[*Errhandler]("error handler", MPI_ERRHANDLER_NULL, "MPI_ERRHANDLER_NULL", errclass.Errhandler)
	errorsAreFatal = predefinedErrhandler(MPI_ERRORS_ARE_FATAL)
	errorsReturn   = predefinedErrhandler(MPI_ERRORS_RETURN)
	errorsAbort    = predefinedErrhandler(MPI_ERRORS_ABORT)
	// initialTarget takes the errors of no object while there is no MPI_COMM_SELF.
	initialTarget = object{errhandler: initialErrhandler()}
)

// initialErrhandler is chosen by mpirun's -initial-errhandler, or by the call that spawned the process.
func initialErrhandler() *Errhandler {
	switch facts := os.Getenv(param.SpawnedWith.Name); {
	case strings.Contains(facts, "mpi_initial_errhandler=mpi_errors_return"):
		return errorsReturn
	case strings.Contains(facts, "mpi_initial_errhandler=mpi_errors_abort"):
		return errorsAbort
	}
	return errorsAreFatal
}

func predefinedErrhandler(h Handle) *Errhandler {
	e := &Errhandler{handle: h}
	errhandlers.define(h, e)
	return e
}

func (c *Call) Errhandler(h Handle) *Errhandler { return errhandlers.get(c, h) }

// release needs the objects mutex.
func (e *Errhandler) release() {
	if e == nil || e.handle.predefined() {
		return
	}
	if e.holders--; e.holders == 0 {
		errhandlers.remove(e.handle)
	}
}

func (o *object) currentErrhandler() *Errhandler {
	objects.Lock()
	defer objects.Unlock()
	return o.errhandler
}

var worldHandlesErrors, hasLenientHandler atomic.Bool

// mayOutliveErrors reports whether the program has ever had a handler that is not fatal.
func mayOutliveErrors() bool { return hasLenientHandler.Load() || initialErrhandler() == errorsReturn }

// targetOrDefault gives an error that belongs to no object to MPI_COMM_SELF. Programs from before MPI 4 expect
// MPI_COMM_WORLD, which stands in until the program gives MPI_COMM_SELF a handler.
func (c *Call) targetOrDefault() *object {
	if o := c.target; o != nil {
		if worldHandlesErrors.Load() && !o.ownErrhandler.Load() && o.currentErrhandler() == errorsAreFatal {
			return predefinedTarget(MPI_COMM_WORLD)
		}
		return o
	}
	if self := predefinedTarget(MPI_COMM_SELF); self.ownErrhandler.Load() {
		return self
	}
	return predefinedTarget(MPI_COMM_WORLD)
}

func predefinedTarget(h Handle) *object {
	if found := comms.find(h); found != nil {
		return (*found).base()
	}
	return &initialTarget
}

func (c *Call) invokeErrhandler(code int, message string) {
	o := c.targetOrDefault()
	switch e := o.currentErrhandler(); {
	case e.function != 0:
		*c.upcall = upcall{function: e.function, handle: o.handle, code: code}
	case e != errorsReturn:
		die(codes.classOf(code), message)
	}
}

// die ends the job. The exit status is the error's class, where that fits.
func die(class int, message string) {
	flushOutput()
	fmt.Fprintf(os.Stderr, "%s (%s)\n", message, codes.text(class))
	if class < 1 || !errclass.Known(errclass.Class(class)) {
		class = MPI_ERR_OTHER
	}
	abortJob(class)
}

func CreateErrhandler(function Address, k kind) (Handle, error) {
	if !function.real() {
		return MPI_ERRHANDLER_NULL, nullArgument("errhandler_fn")
	}
	e := &Errhandler{kind: k, function: function, holders: 1}
	e.handle = errhandlers.add(e)
	return e.handle, nil
}

func (e *Errhandler) suits(k kind) error {
	if cmp.Or(e.kind, k) != k {
		return errclass.New(errclass.Errhandler, "the error handler was made for a %s, not a %s", e.kind, k)
	}
	return nil
}

func SetErrhandler(o *object, e *Errhandler) error {
	if err := e.suits(o.kind); err != nil {
		return err
	}
	o.setErrhandler(e)
	o.ownErrhandler.Store(true)
	return nil
}

func (o *object) setErrhandler(e *Errhandler) {
	objects.Lock()
	defer objects.Unlock()
	e.holders++
	o.errhandler.release()
	o.errhandler = e
	if e == errorsReturn || e.function != 0 {
		hasLenientHandler.Store(true)
	}
	if o.handle == MPI_COMM_WORLD {
		shareWorldErrhandler(e)
	}
}

func GetErrhandler(o *object) Handle {
	objects.Lock()
	defer objects.Unlock()
	o.errhandler.holders++
	return o.errhandler.handle
}

func CallErrhandler(c *Call, _ *object, code int) {
	c.invokeErrhandler(code, c.describe(fmt.Errorf("the program raised error %d, %s", code, codes.text(code))))
}

func ErrhandlerFree(c *Call, h *Handle) error {
	if e := c.Errhandler(*h); e != nil {
		objects.Lock()
		defer objects.Unlock()
		e.release()
		*h = MPI_ERRHANDLER_NULL
	}
	return c.refusal
}

// raisingTo sends the errors of a call that makes an object to the handler that the object is to have.
func (c *Call) raisingTo(e *Errhandler, k kind, null Handle) error {
	err := e.suits(k)
	if err == nil {
		c.target = &object{kind: k, handle: null, errhandler: e}
	}
	return err
}

// A CommErrhandler is the handler of a communicator that is being made. It gets the call's errors, bad arguments too.
type CommErrhandler *Errhandler

func (c *Call) commErrhandler(h Handle) CommErrhandler {
	e := c.Errhandler(h)
	if e != nil {
		c.refuse(c.raisingTo(e, commKind, MPI_COMM_NULL))
	}
	return e
}
