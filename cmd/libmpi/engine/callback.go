//go:build cgo && linux

package main

/*
#include <stdio.h>
#include <stdlib.h>
#include "local.h"

extern char **environ;

static intptr_t environment(void) { return W(environ); }
static intptr_t allocate(intptr_t size) { return W(calloc(1, size)); }
static void deallocate(intptr_t base) { free((void *)base); }
static void flush_output(void) { fflush(stdout); }

// Handles of all kinds are passed alike, so the communicator's callback types stand for the others.

typedef struct { intptr_t value; int keep, code; } copied;

static copied call_copy(intptr_t f, intptr_t handle, int key, intptr_t state, intptr_t value) {
	copied c = {0};
	c.code = ((MPI_Comm_copy_attr_function *)muster_callee(f))((MPI_Comm)handle, key, (void *)state, (void *)value, &c.value, &c.keep);
	return c;
}

static int call_delete(intptr_t f, intptr_t handle, int key, intptr_t value, intptr_t state) {
	return ((MPI_Comm_delete_attr_function *)muster_callee(f))((MPI_Comm)handle, key, (void *)value, (void *)state);
}

static void call_op(intptr_t f, int large, intptr_t in, intptr_t inout, MPI_Count count, intptr_t handle) {
	MPI_Datatype datatype = (MPI_Datatype)handle;
	int small = (int)count;
	if (large) {
		((MPI_User_function_c *)muster_callee(f))((void *)in, (void *)inout, &count, &datatype);
	} else {
		((MPI_User_function *)muster_callee(f))((void *)in, (void *)inout, &small, &datatype);
	}
}

static int call_query(intptr_t f, intptr_t state, MPI_Status *status) {
	return ((MPI_Grequest_query_function *)muster_callee(f))((void *)state, status);
}

static int call_free(intptr_t f, intptr_t state) { return ((MPI_Grequest_free_function *)muster_callee(f))((void *)state); }

static int call_cancel(intptr_t f, intptr_t state, int complete) {
	return ((MPI_Grequest_cancel_function *)muster_callee(f))((void *)state, complete);
}
*/
import "C"

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/raw"
)

// variables returns the program's environment as it is now. Go's copy dates from when the library was loaded.
func variables() []string { return textsAt(Address(C.environment())) }

func flushOutput() { C.flush_output() }

func allocate(size int) Address { return Address(C.allocate(word(size))) }

func deallocate(base Address) { C.deallocate(word(base)) }

func textAt(a Address) string { return C.GoString(at[C.char](int(a))) }

func word[T ~int](value T) C.intptr_t { return C.intptr_t(value) }

func callCopy(f Address, h, key Handle, state, value Address) (Address, bool, error) {
	c := C.call_copy(word(f), word(h), C.int(key), word(state), word(value))
	return Address(c.value), c.keep != 0, returnedBy("the copy callback", int(c.code))
}

func callDelete(f Address, h, key Handle, value, state Address) error {
	return returnedBy("the delete callback", int(C.call_delete(word(f), word(h), C.int(key), word(value), word(state))))
}

func callOp(f Address, large bool, in, inout Address, count int, datatype Handle) {
	C.call_op(word(f), C.int(raw.Bit[int](large)), word(in), word(inout), C.MPI_Count(count), word(datatype))
}

func callQuery(f, state Address, status *Status) error {
	return returnedBy("the query callback", int(C.call_query(word(f), word(state), (*C.MPI_Status)(unsafe.Pointer(status)))))
}

func callFree(f, state Address) error {
	return returnedBy("the free callback", int(C.call_free(word(f), word(state))))
}

func callCancel(f, state Address, complete bool) error {
	return returnedBy("the cancel callback", int(C.call_cancel(word(f), word(state), C.int(raw.Bit[int](complete)))))
}
