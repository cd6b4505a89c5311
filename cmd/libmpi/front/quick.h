// The answers that rows marked quick try before they enter the engine. They are safe in a signal handler.
#pragma once

#include "front.h"

static inline const struct muster_state *state(void) { return __atomic_load_n(&muster_state, __ATOMIC_ACQUIRE); }

static inline bool started(void) { return __atomic_load_n(&state()->sessions, __ATOMIC_ACQUIRE) != 0; }

static inline const struct muster_layout *find_layout(MPI_Datatype type) {
	bool known = started() && (uintptr_t)type < MUSTER_CHUNK && state()->layouts[W(type)].size != 0;
	return known ? &state()->layouts[W(type)] : NULL;
}

static inline const struct muster_comm *find_comm(MPI_Comm comm) {
	size_t index = W(comm) & ((1 << MUSTER_INDEX_BITS) - 1);
	const struct muster_comm *chunk = started() && W(comm) != 0 ? state()->comms[index / MUSTER_CHUNK] : NULL;
	return chunk != NULL && chunk[index % MUSTER_CHUNK].handle == W(comm) ? &chunk[index % MUSTER_CHUNK] : NULL;
}

// whole_count is negative unless the message is a number of elements that fits an int. status.go has the layout.
static inline int whole_count(const MPI_Status *status, MPI_Datatype type) {
	const struct muster_layout *layout = find_layout(type);
	if (layout == NULL || status == MPI_STATUS_IGNORE || status->MPI_internal[1] != 0 || status->MPI_internal[0] < 0) {
		return -1;
	}
	return status->MPI_internal[0] % layout->size == 0 ? status->MPI_internal[0] / layout->size : -1;
}

#define QUICK_CommRank(comm, to) \
	const struct muster_comm *found = find_comm(comm); \
	if (found && to) return *to = found->rank, MPI_SUCCESS
#define QUICK_CommSize(comm, to) \
	const struct muster_comm *found = find_comm(comm); \
	if (found && to) return *to = found->size, MPI_SUCCESS
#define QUICK_GetCount(status, type, to) \
	int found = whole_count(status, type); \
	if (found >= 0 && to) return *to = found, MPI_SUCCESS
#define QUICK_TypeSize(type, to) \
	const struct muster_layout *found = find_layout(type); \
	if (found && to) return *to = found->size, MPI_SUCCESS
#define QUICK_TypeGetExtent(type, lb, to) \
	const struct muster_layout *found = find_layout(type); \
	if (found && lb && to) return *lb = 0, *to = found->extent, MPI_SUCCESS
