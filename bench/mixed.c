/* Shared memory beside a network, as on a cluster: what does a rank's link to another host cost its neighbour?
 * Rank 0 needs a neighbour and a rank on another host. It prints "NAME microseconds" for a step with each of them, the
 * median of 5 rounds. The ranks that take no part wait in a barrier. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
enum { ROUNDS = 5, STEPS = 2000 };

static int rank;
static double out, in;

static void pingpong(int peer) {
    if (rank == 0) MPI_Send(&out, 1, MPI_DOUBLE, peer, 0, WORLD);
    MPI_Recv(&in, 1, MPI_DOUBLE, peer, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank != 0) MPI_Send(&out, 1, MPI_DOUBLE, peer, 0, WORLD);
}

static void exchange(int peer) {
    MPI_Request requests[2];
    MPI_Irecv(&in, 1, MPI_DOUBLE, peer, 0, WORLD, &requests[0]);
    MPI_Isend(&out, 1, MPI_DOUBLE, peer, 0, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static int ascending(const void *x, const void *y) {
    return (*(const double *)x > *(const double *)y) - (*(const double *)x < *(const double *)y);
}

static void measure(const char *name, void (*step)(int), int other) {
    double took[1 + ROUNDS];
    for (int round = 0; round <= ROUNDS && (rank == 0 || rank == other); round++) {
        double start = MPI_Wtime();
        for (int i = 0; i < STEPS; i++) step(other - rank);
        took[round] = (MPI_Wtime() - start) / STEPS;
    }
    if (rank == 0) {
        qsort(took + 1, ROUNDS, sizeof *took, ascending);
        printf("%s %.4f\n", name, took[1 + ROUNDS / 2] * 1e6);
    }
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv) {
    int size, first;
    MPI_Comm host;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Allreduce(&rank, &first, 1, MPI_INT, MPI_MIN, host);
    MPI_Comm_free(&host);
    int peers[2] = {rank != 0 && first == 0 ? rank : size, first != 0 ? rank : size};
    MPI_Allreduce(MPI_IN_PLACE, peers, 2, MPI_INT, MPI_MIN, WORLD);
    if (peers[0] == size || peers[1] == size) {
        if (rank == 0) fputs("mixed: rank 0 needs a neighbour, and a rank on another host\n", stderr);
        MPI_Finalize();
        return 2;
    }
    measure("network-pingpong", pingpong, peers[1]);
    measure("neighbour-pingpong", pingpong, peers[0]);
    measure("neighbour-exchange", exchange, peers[0]);
    return MPI_Finalize();
}
