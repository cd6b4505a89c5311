// The variables that the library knows by their addresses. A program has its own copy of each common block, which then
// stands for this one too. The linker warns unless that has this size, and no greater alignment.

#include "compiler.h"

#define SENTINEL(name, size) __attribute__((visibility("default"), aligned(64))) char name[size]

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
