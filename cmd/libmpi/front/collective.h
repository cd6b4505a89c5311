// The fast calls for short collectives, in the manner of fast.h.
#pragma once

#include "fast.h"

#pragma GCC visibility push(hidden)

bool muster_fast_barrier(const struct fast_comm *comm);
// The sizes are those of one block, as plain_size gives them.
bool muster_fast_move(int kind, const void *send, int32_t send_size, void *recv, int32_t recv_size, int root, MPI_Comm comm);
bool muster_fast_reduce(int kind, const void *send, void *recv, MPI_Count count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm);
bool muster_fast_alltoallv(const void *send, const int *send_counts, const int *send_displs, MPI_Datatype send_type,
	void *recv, const int *recv_counts, const int *recv_displs, MPI_Datatype recv_type, MPI_Comm comm);

#pragma GCC visibility pop

#define QUICK_MOVE(kind, send, send_count, send_type, recv, recv_count, recv_type, root, comm) \
	SUCCEED_IF(muster_fast_move(kind, send, plain_size(send, send_count, send_type), recv, plain_size(recv, recv_count, recv_type), root, comm))
#define QUICK_UNROOTED(kind, send, send_count, send_type, recv, recv_count, recv_type, comm) \
	QUICK_MOVE(kind, send, send_count, send_type, recv, recv_count, recv_type, 0, comm)

#define QUICK_Barrier(comm) SUCCEED_IF(muster_fast_barrier(find_fast_comm(comm)))
#define QUICK_Bcast(buffer, count, type, root, comm) QUICK_MOVE(FAST_BCAST, buffer, count, type, buffer, count, type, root, comm)
#define QUICK_Gather(...) QUICK_MOVE(FAST_GATHER, __VA_ARGS__)
#define QUICK_Scatter(...) QUICK_MOVE(FAST_SCATTER, __VA_ARGS__)
#define QUICK_Allgather(...) QUICK_UNROOTED(FAST_ALLGATHER, __VA_ARGS__)
#define QUICK_Alltoall(...) QUICK_UNROOTED(FAST_ALLTOALL, __VA_ARGS__)
#define QUICK_Alltoallv(send, counts, displs, type, recv, recv_counts, recv_displs, ...) \
	SUCCEED_IF(sizeof *counts == sizeof(int) && muster_fast_alltoallv(send, (const int *)counts, (const int *)displs, type, \
		recv, (const int *)recv_counts, (const int *)recv_displs, __VA_ARGS__))
#define QUICK_Reduce(...) SUCCEED_IF(muster_fast_reduce(FAST_REDUCE, __VA_ARGS__))
#define QUICK_Allreduce(send, recv, count, type, op, comm) SUCCEED_IF(muster_fast_reduce(FAST_ALLREDUCE, send, recv, count, type, op, 0, comm))
#define QUICK_Scan(send, recv, count, type, op, comm) SUCCEED_IF(muster_fast_reduce(FAST_SCAN, send, recv, count, type, op, 0, comm))
#define QUICK_ReduceScatterBlock(send, recv, count, type, op, comm) \
	SUCCEED_IF(muster_fast_reduce(FAST_REDUCE_SCATTER_BLOCK, send, recv, count, type, op, 0, comm))
