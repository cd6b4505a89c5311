// The variables that the library knows by their addresses, which are common blocks in Fortran. The linker warns unless
// those have this size, and no greater alignment.
//
// In .data they are definitions, to which GNU ld binds a common block. In .bss it would give each shared library a copy,
// and of two that are opened separately, as Python's modules are, only the first would have its MPI_IN_PLACE recognized.

#include "compiler.h"

#define SENTINEL(name, size) __attribute__((visibility("default"), aligned(64), section(".data"))) char name[size]

SENTINEL(muster_bottom_, INTEGER_SIZE);
SENTINEL(muster_in_place_, INTEGER_SIZE);
SENTINEL(muster_buffer_automatic_, INTEGER_SIZE);
SENTINEL(muster_errcodes_ignore_, INTEGER_SIZE);
SENTINEL(muster_unweighted_, INTEGER_SIZE);
SENTINEL(muster_weights_empty_, INTEGER_SIZE);
SENTINEL(muster_argv_null_, 1);
SENTINEL(muster_argvs_null_, 1);
SENTINEL(muster_status_ignore_, 8 * INTEGER_SIZE);
SENTINEL(muster_statuses_ignore_, 8 * INTEGER_SIZE);
