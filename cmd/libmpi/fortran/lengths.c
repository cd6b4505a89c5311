// The lengths of arrays and buffers that depend on a communicator. They are 0 once the call has failed.

#include "binding.h"

// The communicator is checked first, so that a bad one is reported under the name of the Fortran call.
static int ask(struct call *call, int (*query)(MPI_Comm, int *), fint comm) {
	int answer = 0;
	if (!call->owner_is_valid && call->code == MPI_SUCCESS) {
		call->code = PMPIX_Fortran_raise(call->name, call->kind, call->owner, MPI_SUCCESS, "");
		call->owner_is_valid = call->code == MPI_SUCCESS;
	}
	if (call->owner_is_valid) {
		query(FROM_FORTRAN(Comm, comm), &answer);
	}
	return answer;
}

bool muster_is_root(struct call *call, fint comm, fint root) {
	if (ask(call, PMPI_Comm_test_inter, comm)) {
		return root == MPI_ROOT;
	}
	return root == ask(call, PMPI_Comm_rank, comm) && call->owner_is_valid;
}

int muster_size(struct call *call, fint comm) { return ask(call, PMPI_Comm_size, comm); }

int muster_peers(struct call *call, fint comm) {
	return ask(call, ask(call, PMPI_Comm_test_inter, comm) ? PMPI_Comm_remote_size : PMPI_Comm_size, comm);
}

int muster_dimensions(struct call *call, fint comm) {
	return ask(call, PMPI_Topo_test, comm) == MPI_CART ? ask(call, PMPI_Cartdim_get, comm) : 0;
}

int muster_neighbors(struct call *call, fint comm, bool outgoing) {
	int sources = 0, destinations = 0, weighted;
	int topology = ask(call, PMPI_Topo_test, comm);
	if (topology == MPI_CART) {
		return 2 * ask(call, PMPI_Cartdim_get, comm);
	}
	if (topology == MPI_GRAPH) {
		PMPI_Graph_neighbors_count(FROM_FORTRAN(Comm, comm), ask(call, PMPI_Comm_rank, comm), &sources);
		return sources;
	}
	if (topology == MPI_DIST_GRAPH) {
		PMPI_Dist_graph_neighbors_count(FROM_FORTRAN(Comm, comm), &sources, &destinations, &weighted);
	}
	return outgoing ? destinations : sources;
}

MPI_Count muster_own_count(struct call *call, struct integers counts, fint comm) { return element(counts, ask(call, PMPI_Comm_rank, comm)); }

MPI_Count muster_sum(struct integers array, MPI_Count n) {
	MPI_Count sum = 0;
	for (MPI_Count i = 0; i < n; i++) {
		sum += element(array, i);
	}
	return sum;
}
