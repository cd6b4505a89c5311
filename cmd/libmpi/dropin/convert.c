// The conversions that are not inline, and the lengths of arrays that depend on a communicator.

#include <stdio.h>
#include <string.h>

#include "translate.h"

uint8_t muster_handle_slots[HANDLE_SLOTS];

// A program may have moved any of Open MPI's objects into itself, so their addresses are known only now.
void muster_index_handles(void) {
	for (size_t i = 1; i <= muster_known_handle_count; i++) {
		size_t slot = hash_handle(muster_known_handles[i].peer);
		while (muster_handle_slots[slot % HANDLE_SLOTS] != 0) {
			slot++;
		}
		muster_handle_slots[slot % HANDLE_SLOTS] = (uint8_t)i;
	}
}

intptr_t muster_search_handle(handle_bits handle) {
	for (size_t slot = hash_handle(handle); muster_handle_slots[slot % HANDLE_SLOTS] != 0; slot++) {
		const struct known_handle *known = &muster_known_handles[muster_handle_slots[slot % HANDLE_SLOTS]];
		if (known->peer == handle) {
			return known->standard;
		}
	}
	return NO_HANDLE;
}

// The codes that a program adds must come after the peer's MPI_ERR_LASTCODE. The numbers that they pass over go to the
// top, so that any code survives a round trip.
enum { LIFT = PEER_MPI_ERR_LASTCODE > MPI_ERR_LASTCODE ? PEER_MPI_ERR_LASTCODE - MPI_ERR_LASTCODE : 0 };

static int rotate(int code, int64_t by) {
	const int64_t range = (int64_t)INT_MAX + 1 - MPI_ERR_LASTCODE;
	return (int)(MPI_ERR_LASTCODE + (code - MPI_ERR_LASTCODE + range + by) % range);
}

int muster_out_error(int code) { return code < MPI_ERR_LASTCODE ? out_class(code) : rotate(code, LIFT); }

int in_error(int code) { return code < MPI_ERR_LASTCODE ? in_class(code) : rotate(code, -LIFT); }

void *muster_allocate_array(MPI_Count n, size_t size) {
	void *array = (size_t)n <= SIZE_MAX / size ? malloc((size_t)n * size) : NULL;
	if (array == NULL) {
		fprintf(stderr, "Muster: there is no memory to convert an array of %lld elements from " PEER_NAME "'s ABI\n", (long long)n);
		muster_standard.MPI_Abort(MPI_COMM_WORLD, MPI_ERR_NO_MEM);
	}
	return array;
}

void muster_put_cut(char *to, size_t room, const char *from, int *length) {
	size_t used = strnlen(from, room - 1);
	memcpy(to, from, used);
	to[used] = '\0';
	if (length != NULL) {
		*length = (int)used;
	}
}

// A status is the same integers in C and in both forms of Fortran.
int muster_copy_peer_status(const char *function, const void *from, void *to) {
	if (!is_real(from) || !is_real(to)) {
		return out_error(muster_raise(function, MPI_ERR_ARG, "a status is a null pointer, or MPI_STATUS_IGNORE"));
	}
	memmove(to, from, sizeof(peer_Status));
	return MPI_SUCCESS;
}

// ask gives 0 for MPI_COMM_NULL, which the program's call will refuse.
static int ask(int (*query)(MPI_Comm, int *), MPI_Comm comm) {
	int answer = 0;
	if (comm != MPI_COMM_NULL) {
		query(comm, &answer);
	}
	return answer;
}

bool muster_is_rank(MPI_Comm comm, int rank) { return rank == ask(muster_standard.MPI_Comm_rank, comm); }

int muster_count_peers(MPI_Comm comm) {
	bool inter = ask(muster_standard.MPI_Comm_test_inter, comm);
	return ask(inter ? muster_standard.MPI_Comm_remote_size : muster_standard.MPI_Comm_size, comm);
}

int muster_count_neighbors(MPI_Comm comm, bool outgoing) {
	int sources = 0, destinations = 0, weighted;
	switch (ask(muster_standard.MPI_Topo_test, comm)) {
	case MPI_CART:
		return 2 * ask(muster_standard.MPI_Cartdim_get, comm);
	case MPI_GRAPH:
		muster_standard.MPI_Graph_neighbors_count(comm, ask(muster_standard.MPI_Comm_rank, comm), &sources);
		return sources;
	case MPI_DIST_GRAPH:
		muster_standard.MPI_Dist_graph_neighbors_count(comm, &sources, &destinations, &weighted);
	}
	return outgoing ? destinations : sources;
}
