// The front's short collectives, mixed with those of the engine.

#define _GNU_SOURCE
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

#include "case.h"

enum { MOST_RANKS = 5, ROOM = 1200, GUARD = 0xee };

// All ranks draw the same calls from script. Each draws from own whether it comes late, and whether it uses the engine.
static unsigned script, own;
static _Alignas(8) unsigned char data[MOST_RANKS][MOST_RANKS * ROOM], got[MOST_RANKS * ROOM + 1], want[sizeof got];

static int pick(unsigned *seed, int n) { return rand_r(seed) / 8 % n; }

// A type that the front does not know sends a call to the engine.
static MPI_Datatype either(MPI_Datatype type, MPI_Datatype duplicate) { return pick(&own, 4) == 0 ? duplicate : type; }

static void move_once(MPI_Datatype byte) {
	int n = 1 + pick(&script, pick(&script, 4) == 0 ? ROOM : 40), root = pick(&script, size);
	int counts[2][MOST_RANKS], displs[2][MOST_RANKS], kind = pick(&script, 7);
	for (int r = 0; r < size; r++) {
		for (int i = 0, first = pick(&script, 256); i < n * size; i++) {
			data[r][i] = (unsigned char)(first + i * 7 + i / 251);
		}
	}
	unsigned char *send = data[rank];
	switch (kind) {
	case 0:
		MPI_Barrier(WORLD);
		break;
	case 1:
		memcpy(want, data[root], n), memcpy(got, send, n);
		MPI_Bcast(got, n, byte, root, WORLD);
		break;
	case 2:
		memcpy(want, data[root] + rank * n, n);
		MPI_Scatter(rank == root ? send : NULL, n, byte, got, n, byte, root, WORLD);
		break;
	case 3:
		for (int r = 0; r < size && rank == root; r++) {
			memcpy(want + r * n, data[r], n);
		}
		MPI_Gather(send, n, byte, got, n, byte, root, WORLD);
		break;
	case 4:
		for (int r = 0; r < size; r++) {
			memcpy(want + r * n, data[r], n);
		}
		MPI_Allgather(send, n, byte, got, n, byte, WORLD);
		break;
	case 5:
		for (int r = 0; r < size; r++) {
			memcpy(want + r * n, data[r] + rank * n, n);
		}
		MPI_Alltoall(send, n, byte, got, n, byte, WORLD);
		break;
	default:
		for (int r = 0; r < size; r++) {
			counts[0][r] = n - (rank * 3 + r + root) % (n + 1), counts[1][r] = n - (r * 3 + rank + root) % (n + 1);
			displs[0][r] = displs[1][r] = r * n;
			memcpy(want + r * n, data[r] + rank * n, counts[1][r]);
		}
		MPI_Alltoallv(send, counts[0], displs[0], byte, got, counts[1], displs[1], byte, WORLD);
	}
}

static const MPI_Datatype numbers[] = {MPI_DOUBLE, MPI_FLOAT, MPI_INT, MPI_LONG, MPI_UNSIGNED, MPI_UINT64_T};
enum { NUMBERS = sizeof numbers / sizeof *numbers, FLOATS = 2 };

static void draw_operands(int number, int bytes) {
	static const double odd[] = {0, -0.0, INFINITY, -INFINITY, NAN, 1e-310, 1e-40, 1.7e308, 3e38};
	bool any_odd = pick(&script, 4) == 0;
	for (int r = 0; r < size; r++) {
		for (int at = 0; at < bytes; at += number == 0 ? 8 : 4) {
			double x = any_odd && pick(&script, 3) == 0 ? odd[pick(&script, sizeof odd / sizeof *odd)] : (pick(&script, 2001) - 1000) / 7.0;
			float narrow = (float)x;
			unsigned bits = (unsigned)rand_r(&script) * 2654435761u;
			memcpy(data[r] + at, number == 0 ? (void *)&x : number == 1 ? (void *)&narrow : (void *)&bits, number == 0 ? 8 : 4);
		}
	}
}

// MPI_Reduce_local has the engine's kernels, and here takes the operands in the order that Muster does.
static void reduce_once(const MPI_Datatype *duplicates) {
	static const MPI_Op ops[] = {MPI_SUM, MPI_MAX, MPI_MIN, MPI_BOR, MPI_BAND};
	int number = pick(&script, NUMBERS), count = 1 + pick(&script, pick(&script, 4) == 0 ? 40 : 3), unit;
	int kind = pick(&script, 4), root = pick(&script, size);
	MPI_Op op = ops[pick(&script, number < FLOATS ? 3 : 5)];
	MPI_Datatype type = either(numbers[number], duplicates[number]);
	MPI_Type_size(type, &unit);
	int bytes = count * unit, first = kind == 0 ? root : 0, start = kind == 3 ? rank * bytes : 0;
	draw_operands(number, bytes * size);
	if (kind != 0 || rank == root) {
		memcpy(want, data[first] + start, bytes);
		for (int r = 0; r < (kind == 2 ? rank + 1 : size); r++) {
			if (r != first) {
				double right[ROOM / 8];
				MPI_Reduce_local(want, memcpy(right, data[r] + start, bytes), count, numbers[number], op);
				memcpy(want, right, bytes);
			}
		}
	}
	const void *send = data[rank];
	if (pick(&script, 2) == 0 && (kind == 1 || (kind == 0 && rank == root))) {
		memcpy(got, send, bytes);
		send = MPI_IN_PLACE;
	}
	switch (kind) {
	case 0: MPI_Reduce(send, got, count, type, op, root, WORLD); break;
	case 1: MPI_Allreduce(send, got, count, type, op, WORLD); break;
	case 2: MPI_Scan(send, got, count, type, op, WORLD); break;
	default: MPI_Reduce_scatter_block(send, got, count, type, op, WORLD);
	}
}

static void play(int rounds) {
	MPI_Datatype byte, duplicates[NUMBERS];
	MPI_Type_dup(MPI_BYTE, &byte);
	for (int i = 0; i < NUMBERS; i++) {
		MPI_Type_dup(numbers[i], &duplicates[i]);
	}
	bool reduces = getenv("MUSTER_TRANSPORT") == NULL; // Only ranks that share memory keep that order.
	script = 1, own = 100 + (unsigned)rank;
	for (int round = 0; round < rounds; round++) {
		memset(got, GUARD, sizeof got), memset(want, GUARD, sizeof want);
		if (pick(&own, 200) == 0) {
			usleep(pick(&own, 2) == 0 ? 20 : 3000); // The others plan the call, or go to sleep.
		}
		if (pick(&script, 2) == 0 && reduces) {
			reduce_once(duplicates);
		} else {
			move_once(either(MPI_BYTE, byte));
		}
		EQUAL(memcmp(got, want, sizeof got) == 0 ? -1 : round, -1);
	}
}

CASE(short_collectives_agree_with_the_engine_on_two_ranks, 2) { play(6000); }
CASE(short_collectives_agree_with_the_engine_in_a_crowd, MOST_RANKS) { play(2000); }

static char *page, *first_frame;
static volatile sig_atomic_t by_front;

// The engine runs on a stack of its own.
static void note_fault(int number, siginfo_t *info, void *context) {
	(void)number, (void)info, (void)context;
	by_front |= (uintptr_t)(first_frame - (char *)__builtin_frame_address(0)) < 1 << 20;
	mprotect(page, 1, PROT_READ | PROT_WRITE);
}

CASE(short_collectives_stay_in_the_front, 2) {
	if (getenv("MUSTER_TRANSPORT") != NULL) {
		return;
	}
	first_frame = __builtin_frame_address(0), page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = note_fault, .sa_flags = SA_SIGINFO}, NULL);
	int seen = 0;
	for (int round = 0; round < 100000 && !seen; round++) {
		int sum;
		mprotect(page, 1, PROT_NONE);
		MPI_Allreduce(page, &sum, 1, MPI_INT, MPI_SUM, WORLD);
		CHECK(round > 0 || !by_front); // The communicator has no segment yet.
		MPI_Allreduce(&(int){by_front}, &seen, 1, MPI_INT, MPI_MIN, WORLD);
	}
	CHECK(seen);
}
