// What the front and the engine share.
#pragma once

#include <stdbool.h>

#include "gen_fastpath.h"
#include "gen_table.h"
#include "../include/mpi.h"

// Arguments cross as integers: handles and MPI_IN_PLACE are tiny pointers, which Go's stacks must never hold.
#define W(argument) (intptr_t)(argument)

// How far MPI_Init and MPI_Finalize have come.
enum { MUSTER_UNSTARTED, MUSTER_INITIALIZED, MUSTER_FINALIZED };

enum { MUSTER_INDEX_BITS = 24, MUSTER_CHUNK_BITS = 10, MUSTER_CHUNK = 1 << MUSTER_CHUNK_BITS };
enum { MUSTER_LAST_GENERATION = (1 << (31 - MUSTER_INDEX_BITS)) - 1 };

// Nothing is mapped below this address, where the sentinels such as MPI_IN_PLACE lie.
enum { MUSTER_FIRST_ADDRESS = 4096 };

struct muster_layout {
	int32_t size, extent;
};

struct muster_comm {
	int32_t handle, rank, size; // The handle is zero while the slot is free.
	const struct fast_comm *fast; // null until the engine has had a message or a collective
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

// The states of a muster_request. Only the holder of the rank's lock may end MUSTER_DEFERRED, and only the program's call
// with the handle may end the others.
enum {
	MUSTER_UNUSED,
	MUSTER_IN_ENGINE,
	MUSTER_INACTIVE, // persistent, and the front may start it
	MUSTER_DEFERRED, // a receive that the matcher has not seen
	MUSTER_SENT,     // complete, but it can still be cancelled
	MUSTER_DONE,
};

struct muster_request {
	int32_t state, handle; // An unused one keeps its last handle.
	struct muster_request *next; // while it is deferred
	uint64_t serial;             // once it is sent
	struct fast_link *link;
	uint64_t context;
	intptr_t buffer, comm;
	int32_t size, peer, tag;
	int32_t status_source, status_tag, status_bytes;
	int8_t receives, persistent;
	int16_t name_length;
	intptr_t name; // of the call that made it; a constant
};

// Requests are taken in turn, and a call gives up after MUSTER_TRIES that are in use.
enum { MUSTER_FRONT_REQUESTS = MUSTER_CHUNK / 2, MUSTER_TRIES = 8 };

enum { MUSTER_FAST_WINDOWS = 256 };

struct muster_window {
	intptr_t handle; // zero while the place is free
	const struct fast_shared_window *shared;
};

// What unwinding a stack starts from.
struct muster_registers {
	intptr_t pc, sp, fp, lr;
};

// The state of the fast calls, beside that of internal/fastpath. The rank's lock guards it.
struct muster_front {
	struct fast_rank *rank; // null until MPI starts, and over a fabric
	int32_t self;           // the index of the rank's link to itself
	uint32_t next_request, last_ring;
	struct muster_request *deferred, **deferred_end; // oldest first
	struct fast_link *probed;                        // A probe has reported the message at the head of its ring.
	struct muster_request requests[MUSTER_CHUNK];    // for the second chunk of handles
	struct muster_window windows[MUSTER_FAST_WINDOWS]; // by the low bits of the handle, and read without the lock

	// The functions of front/hold.c, for reports.
	void (*find_caller)(struct muster_registers *caller);
	bool (*hold_thread)(int thread, uint64_t blocked, struct muster_registers found[2]);
	void (*release_thread)(void);
};

// An upcall is an error handler that the engine leaves for the front to call. With no frame of Go's beneath it, the
// handler may throw or use longjmp.
struct muster_upcall {
	intptr_t function, handle, code;
	void *dry_run; // null, except within the engine
};

// A callback of another ABI is the address of a closure, with MUSTER_CLOSURE set. Its prepare notes which function this
// thread is about to call, and returns an adapter with the standard's signature.
#define MUSTER_CLOSURE ((intptr_t)1 << 62)

struct muster_closure {
	intptr_t (*prepare)(const struct muster_closure *);
};

static inline intptr_t muster_callee(intptr_t function) {
	const struct muster_closure *closure = (const struct muster_closure *)(function ^ MUSTER_CLOSURE);
	return function & MUSTER_CLOSURE ? closure->prepare(closure) : function;
}

// A range is a run of a buffer's bytes, not all of which are the program's.
struct muster_range {
	intptr_t start, length, written;
};
