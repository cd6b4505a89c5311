// What the front and the engine share.
#pragma once

#include "gen_table.h"
#include "../include/mpi.h"

// Arguments cross as integers: handles and MPI_IN_PLACE are tiny pointers, which Go's stacks must never hold.
#define W(argument) (intptr_t)(argument)

// How far MPI_Init and MPI_Finalize have come.
enum { MUSTER_UNSTARTED, MUSTER_INITIALIZED, MUSTER_FINALIZED };

enum { MUSTER_INDEX_BITS = 24, MUSTER_CHUNK_BITS = 10, MUSTER_CHUNK = 1 << MUSTER_CHUNK_BITS };

struct muster_layout {
	int32_t size, extent;
};

struct muster_comm {
	int32_t handle, rank, size; // The handle is zero while the slot is free.
};

// The engine writes this, and the front answers from it.
struct muster_state {
	int32_t phase;
	int32_t sessions;      // open ones, with the world model as one
	int32_t has_rank, rank; // in the job
	int32_t errors_return; // MPI_COMM_WORLD has a handler that is not fatal
	struct muster_layout layouts[MUSTER_CHUNK];                          // of the predefined datatypes, by handle
	struct muster_comm *comms[1 << (MUSTER_INDEX_BITS - MUSTER_CHUNK_BITS)]; // in chunks, like the table of handles
};

// An upcall is an error handler that the engine leaves for the front to call. With no frame of Go's beneath it, the
// handler may throw or use longjmp.
struct muster_upcall {
	intptr_t function, handle, code;
	void *dry_run; // null, except within the engine
};

// A range is a run of a buffer's bytes, not all of which are the program's.
struct muster_range {
	intptr_t start, length, written;
};
