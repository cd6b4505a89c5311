// Command libmpi is the engine of the C library, which is MPI 5.0 with the standard ABI. Programs link the front, which
// is the C in the folder front, and that opens the engine. docs/c.md describes both.
//
// Each row of abi/functions.txt gives a C function that packs its arguments into words and enters Go once. There a
// generated adapter checks and converts them, calls the exported function of this package that has the row's name in
// camel case, stores the results and raises the error. The Go signature chooses the conversions, which are listed in
// internal/gen/conversion.go.
package main

//go:generate go run ./internal/gen

func main() {}
