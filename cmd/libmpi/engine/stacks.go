//go:build cgo && linux

package main

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include "local.h"

extern struct muster_front muster_engine_front;

static struct muster_registers find_caller(void) {
	struct muster_registers caller;
	muster_engine_front.find_caller(&caller);
	return caller;
}

static bool hold_thread(int thread, uint64_t blocked, struct muster_registers *found) {
	return muster_engine_front.hold_thread(thread, blocked, found);
}

static void release_thread(void) { muster_engine_front.release_thread(); }

// A program that has C++ symbols has the library that knows them.
static char *demangle(const char *symbol) {
	char *(*function)(const char *, char *, size_t *, int *) = dlsym(RTLD_DEFAULT, "__cxa_demangle");
	int status;
	return function != NULL ? function(symbol, NULL, NULL, &status) : NULL;
}
*/
import "C"

import (
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/cmd/libmpi/internal/backtrace"
	"github.com/muster-mpi/muster/internal/diagnose"
)

// programStacks tells reports where the program is.
type programStacks struct {
	backtrace.Process
	holding sync.Mutex
}

var stacks = &programStacks{Process: backtrace.Process{Demangle: demangle}}

// caller returns the stack of the thread that has called the engine, if the goroutine runs on one.
func (s *programStacks) caller() []uintptr { return s.Calls(registersOf(C.find_caller())) }

func (s *programStacks) Places(ending bool) []diagnose.Place { return s.Process.Places(s.hold, ending) }

func (s *programStacks) hold(thread int, blocked uint64, look func(at, entered backtrace.Registers)) {
	s.holding.Lock()
	defer s.holding.Unlock()
	var found [2]C.struct_muster_registers
	if C.hold_thread(C.int(thread), C.uint64_t(blocked), &found[0]) {
		look(registersOf(found[0]), registersOf(found[1]))
		C.release_thread()
	}
}

func registersOf(r C.struct_muster_registers) backtrace.Registers {
	return backtrace.Registers{PC: uint64(r.pc), SP: uint64(r.sp), FP: uint64(r.fp), LR: uint64(r.lr)}
}

func demangle(symbol string) string {
	text := C.CString(symbol)
	defer C.free(unsafe.Pointer(text))
	name := C.demangle(text)
	defer C.free(unsafe.Pointer(name))
	return C.GoString(name)
}
