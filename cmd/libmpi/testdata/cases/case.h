// The tests in this folder make one program. It runs the test that its argument names, and without one lists them.
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define SELF MPI_COMM_SELF
#define IGNORE MPI_STATUS_IGNORE

extern int rank, size;

void enrol(const char *file, const char *name, int ranks, int wrapped, void (*body)(void));
void fail(const char *file, int line, const char *what, long long got, long long want);

#define ENROL(name, ranks, wrapped) \
	static void name(void); \
	__attribute__((constructor)) static void enrol_##name(void) { enrol(__FILE__, #name, ranks, wrapped, name); } \
	static void name(void)

// A CASE runs between MPI_Init and MPI_Finalize, and a PROGRAM starts and ends MPI itself. Both must exit with zero.
#define CASE(name, ranks) ENROL(name, ranks, 1)
#define PROGRAM(name, ranks) ENROL(name, ranks, 0)
// A SCENARIO is a program that a Go test starts and judges.
#define SCENARIO(name) ENROL(name, 0, 0)

#define EQUAL(got, want) \
	do { \
		long long got_ = (long long)(got), want_ = (long long)(want); \
		if (got_ != want_) { \
			fail(__FILE__, __LINE__, #got, got_, want_); \
		} \
	} while (0)
#define CHECK(condition) EQUAL(!!(condition), 1)
#define SAME_INTS(got, ...) CHECK(memcmp(got, (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__})) == 0)

void start(void);
void return_errors(void);
int count_of(const MPI_Status *status, MPI_Datatype type);
int cancelled(const MPI_Status *status);
MPI_Datatype committed(MPI_Datatype type);
