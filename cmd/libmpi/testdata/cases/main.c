#include "case.h"

int rank, size;

static struct test {
	const char *file, *name;
	int ranks, wrapped;
	void (*body)(void);
} tests[256];
static int enrolled;

void enrol(const char *file, const char *name, int ranks, int wrapped, void (*body)(void)) {
	tests[enrolled++] = (struct test){file, name, ranks, wrapped, body};
}

void fail(const char *file, int line, const char *what, long long got, long long want) {
	fprintf(stderr, "%s:%d: rank %d: %s is %lld, want %lld\n", file, line, rank, what, got, want);
	exit(1);
}

void start(void) {
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
}

void return_errors(void) {
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(SELF, MPI_ERRORS_RETURN);
}

int count_of(const MPI_Status *status, MPI_Datatype type) {
	int count;
	MPI_Get_count(status, type, &count);
	return count;
}

int cancelled(const MPI_Status *status) {
	int flag;
	MPI_Test_cancelled(status, &flag);
	return flag;
}

MPI_Datatype committed(MPI_Datatype type) {
	MPI_Type_commit(&type);
	return type;
}

int main(int argc, char **argv) {
	for (struct test *t = tests; t < tests + enrolled; t++) {
		if (argc == 1 && t->ranks > 0) {
			printf("%s %s %d\n", t->file, t->name, t->ranks);
		}
		if (argc == 1 || strcmp(argv[1], t->name) != 0) {
			continue;
		}
		if (t->wrapped) {
			start();
		}
		t->body();
		return t->wrapped ? MPI_Finalize() : 0;
	}
	return argc > 1;
}
