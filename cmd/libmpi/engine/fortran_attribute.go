//go:build cgo && linux

package main

/*
#include "local.h"

// Each argument has eight bytes, so that Fortran may use four or eight of them on a little-endian machine.
typedef struct { int64_t handle, key, state, value, copy, keep, code; } attribute_arguments;
typedef int64_t *argument;

static attribute_arguments call_fortran_copy(intptr_t f, attribute_arguments a) {
	((void (*)(argument, argument, argument, argument, argument, argument, argument))muster_callee(f))(
		&a.handle, &a.key, &a.state, &a.value, &a.copy, &a.keep, &a.code);
	return a;
}

static int call_fortran_delete(intptr_t f, attribute_arguments a) {
	((void (*)(argument, argument, argument, argument, argument))muster_callee(f))(&a.handle, &a.key, &a.value, &a.state, &a.code);
	return (int)a.code;
}
*/
import "C"

// An attribute is an Address if C has set it, and an *int if Fortran has. C sees the address of Fortran's integer, and
// Fortran sees C's address as an integer.

func attributeInC(value any) Address {
	if integer, ok := value.(*int); ok {
		return addressOf(integer)
	}
	return value.(Address)
}

func attributeInFortran(value any) int {
	if integer, ok := value.(*int); ok {
		return *integer
	}
	return int(value.(Address))
}

// FortranCreateKeyval makes a key whose callbacks are Fortran's. If narrow, they take values of four bytes.
func FortranCreateKeyval(c *Call, name string, null int, onCopy, onDelete Address, state int, narrow bool) int {
	c.name = name
	key := CreateKeyval(onCopy, onDelete, Address(state), objectKinds[null])
	k := *keyvals.find(Handle(key))
	k.fortran, k.narrow = true, narrow
	return key
}

func (k *keyval) fortranArguments(owner *object, value any) C.attribute_arguments {
	return C.attribute_arguments{
		handle: C.int64_t(owner.handle), key: C.int64_t(k.handle), state: C.int64_t(k.state), value: C.int64_t(attributeInFortran(value)),
	}
}

// copyInFortran leaves a value that the callback has not changed in the language that set it.
func (k *keyval) copyInFortran(owner *object, value any) (copied any, keep bool, err error) {
	a := C.call_fortran_copy(word(k.onCopy), k.fortranArguments(owner, value))
	integer := int(a.copy)
	if k.narrow {
		integer = int(int32(integer))
	}
	copied = value
	if integer != attributeInFortran(value) {
		copied = &integer
	}
	return copied, a.keep != 0, returnedBy("the copy callback", int(int32(a.code)))
}

func (k *keyval) deleteInFortran(owner *object, value any) error {
	return returnedBy("the delete callback", int(C.call_fortran_delete(word(k.onDelete), k.fortranArguments(owner, value))))
}

func FortranSetAttr(c *Call, name string, null, object, key, value int) error {
	o := c.forFortran(name, null, object)
	if c.refusal != nil {
		return c.refusal
	}
	return o.setAttr(key, &value)
}

func FortranGetAttr(c *Call, name string, null, object, key int) (int, bool, error) {
	o := c.forFortran(name, null, object)
	if c.refusal != nil {
		return 0, false, c.refusal
	}
	value, found, err := o.getAttr(key)
	if !found {
		return 0, false, err
	}
	// The predefined attributes are addresses of integers, except the window's base.
	switch integer := attributeInFortran(value); {
	case key == MPI_WIN_SIZE:
		return *at[int](integer), true, nil
	case builtinKind(key) != "" && key != MPI_WIN_BASE:
		return int(*at[int32](integer)), true, nil
	default:
		return integer, true, nil
	}
}
