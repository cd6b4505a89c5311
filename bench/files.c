/* The file workloads, for any MPI: `mpirun -n 2 files NAME...` prints "NAME microseconds" for each.
 * A figure is the median of 5 timed rounds after a warm-up. The file is made in $TMPDIR or /tmp and is never synced,
 * so the rounds time the library and the page cache, not the device. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { ROUNDS = 5, RECORD = 4 << 10, RECORDS_PER_RANK = 4096 };

static int rank, size, length;
static char *data;
static MPI_File file;

static void open_file(long bytes) {
    char name[4096];
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 0, WORLD);
    snprintf(name, sizeof name, "%s/mpibench-%d.dat", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", pid);
    MPI_File_open(WORLD, name, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    length = bytes;
    data = memset(malloc(bytes), 0x3f, bytes);
}

/* The ranks hold alternate blocks of an array. */
static void prepare_array(long bytes, int block) {
    MPI_Datatype run, tile;
    open_file(bytes / size);
    MPI_Type_contiguous(block, MPI_BYTE, &run);
    MPI_Type_create_resized(run, 0, size * block, &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(file, rank * block, MPI_BYTE, tile, "native", MPI_INFO_NULL);
}

static void write_all(void) { MPI_File_write_at_all(file, 0, data, length, MPI_BYTE, MPI_STATUS_IGNORE); }

static void prepare_records(long bytes, int records) {
    open_file(bytes * records);
    MPI_File_write_at(file, (MPI_Offset)rank * length, data, length, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

static void read_shared(void) {
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    for (int i = 0; i < RECORDS_PER_RANK; i++) MPI_File_read_shared(file, data, RECORD, MPI_BYTE, MPI_STATUS_IGNORE);
}

static const struct workload {
    const char *name;
    void (*prepare)(long, int), (*round)(void);
    long bytes;
    int argument, operations; /* operations: how many one round holds */
} workloads[] = {
    {"write-all-4K", prepare_array, write_all, 256L << 20, 4 << 10, 1},
    {"write-all-x10", prepare_array, write_all, 2560L << 20, 4 << 10, 1},
    {"read-shared-4K", prepare_records, read_shared, RECORD, RECORDS_PER_RANK, RECORDS_PER_RANK},
};

static int ascending(const void *x, const void *y) {
    return (*(const double *)x > *(const double *)y) - (*(const double *)x < *(const double *)y);
}

static void measure(const struct workload *w) {
    double took[ROUNDS + 1];
    w->prepare(w->bytes, w->argument);
    for (int round = 0; round <= ROUNDS; round++) {
        MPI_Barrier(WORLD);
        double start = MPI_Wtime();
        w->round();
        MPI_Barrier(WORLD);
        took[round] = (MPI_Wtime() - start) / w->operations;
    }
    MPI_File_set_size(file, 0); /* leaves the close nothing to sync */
    MPI_File_close(&file);
    free(data);
    qsort(took + 1, ROUNDS, sizeof *took, ascending);
    if (rank == 0) printf("%s %.4f\n", w->name, took[1 + ROUNDS / 2] * 1e6);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    for (int i = 1; i < argc; i++)
        for (size_t w = 0; w < sizeof workloads / sizeof *workloads; w++)
            if (!strcmp(argv[i], workloads[w].name)) measure(&workloads[w]);
    return MPI_Finalize();
}
