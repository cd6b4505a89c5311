// Built-in arithmetic follows the floating-point mode of the call that started it.
#define _GNU_SOURCE
#include <fenv.h>
#include <float.h>

#include "case.h"

static const int roundings[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST};

static void flush_to_zero(int on) {
#ifdef __x86_64__
	const unsigned ftz_and_daz = 0x8040;
	__builtin_ia32_ldmxcsr((__builtin_ia32_stmxcsr() & ~ftz_and_daz) | (on ? ftz_and_daz : 0));
#else
	unsigned long fpcr, fz = 1 << 24;
	__asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
	__asm__ volatile("msr fpcr, %0" : : "r"((fpcr & ~fz) | (on ? fz : 0)));
#endif
}

// The late rank's message finds the other asleep, or computing in another mode.
static void allreduce_three_ways(const void *mine, void *results, size_t bytes, MPI_Datatype type, MPI_Op op, int late) {
	char *result = results;
	fenv_t mode;
	MPI_Request requests[2];
	fegetenv(&mode);
	fesetenv(FE_DFL_ENV);
	MPI_Allreduce_init(mine, result, 1, type, op, WORLD, MPI_INFO_NULL, &requests[0]);
	fesetenv(&mode);
	usleep(rank == late ? 3000 : 0);
	MPI_Start(&requests[0]);
	MPI_Iallreduce(mine, result + bytes, 1, type, op, WORLD, &requests[1]);
	fesetenv(FE_DFL_ENV);
	MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
	MPI_Request_free(&requests[0]);
	fesetenv(&mode);
	usleep(rank == late ? 3000 : 0);
	MPI_Allreduce(mine, result + 2 * bytes, 1, type, op, WORLD);
}

// AGREES compares the reduction of a and b with what C makes of them in the present mode.
#define AGREES(T, type, op, operator, a, b) \
	for (int late = 0; late < 2; late++) { \
		volatile T left = (a), right = (b), want = left operator right; \
		T mine = rank == 0 ? left : right, got[3]; \
		allreduce_three_ways(&mine, got, sizeof(T), type, op, late); \
		for (int i = 0; i < 3; i++) { \
			CHECK(memcmp(&got[i], (void *)&want, sizeof(T) == 16 && LDBL_MANT_DIG == 64 ? 10 : sizeof(T)) == 0); \
		} \
	}

static void round_every_way(void) {
	for (int i = 0; i < 4; i++) {
		fesetround(roundings[i]);
		AGREES(float, MPI_FLOAT, MPI_SUM, +, 1, 1e-30f)
		AGREES(double, MPI_DOUBLE, MPI_SUM, +, -1, 1e-30)
		AGREES(long double, MPI_LONG_DOUBLE, MPI_SUM, +, 1, 1e-60L)
		AGREES(long double, MPI_LONG_DOUBLE, MPI_SUM, +, -1, 1e-60L)
		AGREES(long double, MPI_LONG_DOUBLE, MPI_SUM, +, 1, -1)
		AGREES(long double, MPI_LONG_DOUBLE, MPI_PROD, *, -LDBL_MAX, 2)
		AGREES(long double, MPI_LONG_DOUBLE, MPI_PROD, *, LDBL_MIN, LDBL_MIN)
		EQUAL(fegetround(), roundings[i]);
	}
}

CASE(reductions_round_as_the_caller_does, 2) { round_every_way(); }

CASE(reductions_through_shared_flags_round_as_the_caller_does, 2) {
	for (int i = 0; i < 100; i++) {
		MPI_Barrier(WORLD);
		usleep(200); // The segment is mapped in the background.
	}
	round_every_way();
}

CASE(reductions_flush_to_zero_as_the_caller_does, 2) {
	for (int on = 1; on >= 0; on--) {
		flush_to_zero(on);
		AGREES(double, MPI_DOUBLE, MPI_PROD, *, DBL_MIN, 0.5)
		AGREES(double, MPI_DOUBLE, MPI_SUM, +, DBL_MIN, 1e-310)
	}
}

CASE(accumulates_round_as_the_origin_does, 2) {
	static double memory[2];
	double tiny = 1e-30, got;
	MPI_Win window;
	memory[0] = memory[1] = 1;
	MPI_Win_create(memory, sizeof memory, sizeof(double), MPI_INFO_NULL, WORLD, &window);
	fesetround(rank == 0 ? FE_UPWARD : FE_TONEAREST);
	MPI_Win_fence(0, window);
	MPI_Accumulate(&tiny, 1, MPI_DOUBLE, 1 - rank, 0, 1, MPI_DOUBLE, MPI_SUM, window);
	MPI_Fetch_and_op(&tiny, &got, MPI_DOUBLE, 1 - rank, 1, MPI_SUM, window);
	MPI_Win_fence(0, window);
	double want = rank == 1 ? 1 + DBL_EPSILON : 1;
	CHECK(memory[0] == want && memory[1] == want);
	MPI_Win_free(&window);
}

static void trap_overflow(int argc, char **argv, char **environment) {
	if (argc == 2 && strcmp(argv[1], "library_threads_do_not_inherit_the_mode") == 0) {
		feenableexcept(FE_OVERFLOW);
	}
}

// This runs before any library can start a thread.
__attribute__((section(".preinit_array"), used)) static __typeof__(trap_overflow) *before_libraries = trap_overflow;

// With the program's traps, a library thread would die of the overflow while the program computes.
PROGRAM(library_threads_do_not_inherit_the_mode, 2) {
	double huge = DBL_MAX, sum;
	MPI_Request request;
	start();
	fedisableexcept(FE_OVERFLOW);
	usleep(rank * 20000);
	MPI_Iallreduce(&huge, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD, &request);
	usleep(60000);
	MPI_Wait(&request, IGNORE);
	CHECK(sum > DBL_MAX);
	MPI_Finalize();
}
