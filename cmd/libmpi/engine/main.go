// Command engine is the Go side of the C library, built as a shared library that the front opens.
//
// Each row of abi/functions.txt gives a C function that packs its arguments into words and enters Go once. There a
// generated adapter checks and converts them, calls the exported function of this package that has the row's name in
// camel case, stores the results and raises the error. The Go signature chooses the conversions, which are listed in
// gen/conversion.go.
package main

func main() {}
