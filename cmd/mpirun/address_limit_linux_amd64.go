package main

import "syscall"

// Before any Go code runs, the runtime reserves 585 MiB of address space that it needs, and 512 MiB that it can do without.
// Under a limit that has room for both and little else, it dies with a message of its own. So the Makefile links mpirun with
// another entry, which names a limit that is too low, and lowers one below 2 GiB until the runtime has started.
// Without the second reservation the runtime keeps that table at address 0, so the Makefile also puts the program above it.

// addressLimit is the soft limit that the entry found, if it lowered it.
var addressLimit uint64

func init() {
	var limit syscall.Rlimit
	if addressLimit != 0 && syscall.Getrlimit(syscall.RLIMIT_AS, &limit) == nil {
		limit.Cur = addressLimit
		_ = syscall.Setrlimit(syscall.RLIMIT_AS, &limit) // The hard limit is as it was, so this cannot fail.
	}
}
