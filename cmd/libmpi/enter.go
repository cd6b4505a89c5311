//go:build cgo && linux

package main

// #cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
// #cgo LDFLAGS: -ldl
// #include "local.h"
import "C"

//export muster_enter
func muster_enter(entry C.int, words C.intptr_t) C.int {
	return C.int(entries[entry](at[frame](int(words))))
}

//export muster_refuse_null
func muster_refuse_null(function, parameter C.intptr_t) C.int {
	c := Call{name: textAt(Address(function))}
	return C.int(c.finish(nullArgument(textAt(Address(parameter)))))
}
