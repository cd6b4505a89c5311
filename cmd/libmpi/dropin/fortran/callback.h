#pragma once

#include <stdint.h>

// The Fortran procedures set this bit in the address of a callback, which is then given Fortran's handles.
#define FORTRAN_CALLBACK ((intptr_t)1 << 61)
