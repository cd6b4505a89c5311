//go:build cgo && linux

package main

// #cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
// #include "local.h"
import "C"

import (
	"github.com/muster-mpi/muster/cmd/libmpi/internal/memcheck"
	"github.com/muster-mpi/muster/cmd/libmpi/internal/stack"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/trace"
)

// A thread keeps its goroutine from call to call, and install.mk forbids Go to shrink a stack.
//
//export muster_engine_attach
func muster_engine_attach(stackSize C.intptr_t) { stack.Grow(int(stackSize)) }

//export muster_engine_enter
func muster_engine_enter(entry C.int, words, up C.intptr_t) C.int {
	if trace.On() {
		return C.int(enterRecorded(int(entry), at[frame](int(words)), at[upcall](int(up))))
	}
	return C.int(entries[entry](at[frame](int(words)), at[upcall](int(up))))
}

//export muster_engine_settle
func muster_engine_settle(entry C.int, due, up C.intptr_t) C.int {
	r := thisRank.Load()
	r.Engine.WakeContender()
	if link := at[fastpath.Link](int(due)); link != nil {
		r.Engine.Lock()
		defer r.Engine.Unlock()
		r.Matcher().Settle(link)
	}
	return MPI_SUCCESS
}

//export muster_engine_refuse_null
func muster_engine_refuse_null(function, parameter, up C.intptr_t) C.int {
	c := Call{name: textAt(Address(function)), upcall: at[upcall](int(up))}
	return C.int(c.finish(nullArgument(textAt(Address(parameter)))))
}

//export muster_engine_find_overrun
func muster_engine_find_overrun(entry C.int, words, found C.intptr_t) C.int {
	for _, b := range buffersOf(int(entry), at[frame](int(words))) {
		for start, length := range b.runs() {
			if !memcheck.Addressable(start, length) {
				*at[C.struct_muster_range](int(found)) = C.struct_muster_range{word(start), word(length), word(raw.Bit[int](b.written))}
				return 1
			}
		}
	}
	return 0
}

//export muster_engine_enter_under_valgrind
func muster_engine_enter_under_valgrind(entry C.int, words, up C.intptr_t) C.int {
	return C.int(markReceives(int(entry), at[frame](int(words)), func() int { return int(muster_engine_enter(entry, words, up)) }))
}
