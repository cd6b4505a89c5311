//go:build cgo && linux

package main

// #cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
// #cgo LDFLAGS: -ldl
// #include "local.h"
import "C"

import "github.com/muster-mpi/muster/internal/trace"

//export muster_enter
func muster_enter(entry C.int, words, up C.intptr_t) C.int {
	if trace.On() {
		return C.int(enterRecorded(int(entry), at[frame](int(words)), at[upcall](int(up))))
	}
	return C.int(entries[entry](at[frame](int(words)), at[upcall](int(up))))
}

//export muster_refuse_null
func muster_refuse_null(function, parameter, up C.intptr_t) C.int {
	c := Call{name: textAt(Address(function)), upcall: at[upcall](int(up))}
	return C.int(c.finish(nullArgument(textAt(Address(parameter)))))
}
