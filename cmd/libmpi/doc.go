// Package libmpi is the C library, which is MPI 5.0 with the standard ABI. This folder holds its tests, and a folder
// for each part:
//
//	abi       the tables of functions and constants
//	gen       the generator, which writes include/mpi.h and the gen_ files from them
//	front     the C that programs link, which opens the engine at the first call that needs it
//	engine    the Go side of each function
//	fortran   what the generated Fortran library and modules are built on
//	dropin    the libraries with the ABIs of MPICH and Open MPI, which call the front
//	mpicc     the compiler wrappers
//	internal  what fits Go's runtime, debuggers and memory checkers to a C program
//
// docs/c.md says how to add a function.
package libmpi

//go:generate go run ./gen
