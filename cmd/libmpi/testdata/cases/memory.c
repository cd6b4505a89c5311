#define _GNU_SOURCE
#include <errno.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "case.h"

static int holds_only(const char *block, size_t n, char value) { return block[0] == value && memcmp(block, block + 1, n - 1) == 0; }

static int is_shared_mapping(const void *address) {
	FILE *maps = fopen("/proc/self/maps", "r");
	unsigned long from, to;
	char access[5];
	int shared = 0;
	while (fscanf(maps, "%lx-%lx %4s%*[^\n]", &from, &to, access) == 3) {
		shared |= from <= (uintptr_t)address && (uintptr_t)address < to && access[3] == 's';
	}
	fclose(maps);
	return shared;
}

// A child checks that memory keeps the ones that it had at the fork, and overwrites it. The parent stores twos at once.
static void fork_and_diverge(char *memory, size_t n) {
	int stored[2], status;
	char go;
	memset(memory, 1, n);
	EQUAL(pipe(stored), 0);
	pid_t child = fork();
	if (child == 0) {
		int kept = read(stored[0], &go, 1) == 1 && holds_only(memory, n, 1);
		memset(memory, 3, n);
		_exit(!kept);
	}
	memory[n - 1] = 2; // The child copies this byte last.
	memset(memory, 2, n);
	EQUAL(write(stored[1], "", 1), 1);
	EQUAL(waitpid(child, &status, 0), child);
	EQUAL(status, 0);
	CHECK(holds_only(memory, n, 2));
	close(stored[0]);
	close(stored[1]);
}

CASE(forked_child_has_its_own_copy_of_alloc_mem, 2) {
	const int sizes[] = {100, 16 << 10, (17 << 20) + 5};
	for (int i = 0; i < 3; i++) {
		char *block, *freed;
		MPI_Alloc_mem(sizes[i], MPI_INFO_NULL, &freed);
		MPI_Alloc_mem(sizes[i], MPI_INFO_NULL, &block);
		MPI_Free_mem(freed);
		fork_and_diverge(block, sizes[i]);
		EQUAL(is_shared_mapping(block), i > 0 && getenv("MUSTER_TRANSPORT") == NULL); // Over TCP no peer could map it.
		memset(block, 4 + rank, sizes[i]);
		MPI_Bcast(block, sizes[i], MPI_BYTE, 0, WORLD);
		CHECK(holds_only(block, sizes[i], 4));
		MPI_Free_mem(block);
	}
}

CASE(forked_child_has_its_own_copy_of_a_window_that_no_other_rank_maps, 2) {
	for (int n = 100; n < 2 << 20; n *= 100) {
		char *base;
		MPI_Win win;
		MPI_Win_allocate(n, 1, MPI_INFO_NULL, SELF, &base, &win);
		fork_and_diverge(base, n);
		MPI_Win_free(&win);
	}
}

CASE(system_and_popen_copy_no_block, 2) {
	enum { N = 32 << 20 };
	char *block;
	struct rusage children;
	MPI_Alloc_mem(N, MPI_INFO_NULL, &block);
	memset(block, 1, N);
	EQUAL(system("true"), 0);
	EQUAL(pclose(popen("true", "r")), 0);
	getrusage(RUSAGE_CHILDREN, &children);
	CHECK(children.ru_minflt < N / 4096 / 8);
	MPI_Free_mem(block);
}

PROGRAM(limit_on_file_size_stops_no_message_block_or_window, 2) {
	enum { N = 1 << 20 };
	struct rlimit limit = {4096, 4096};
	EQUAL(setrlimit(RLIMIT_FSIZE, &limit), 0);
	start();
	char *block, *own, *other;
	MPI_Alloc_mem(N, MPI_INFO_NULL, &block);
	memset(block, 1 + rank, N);
	MPI_Bcast(block, N, MPI_BYTE, 0, WORLD);
	CHECK(holds_only(block, N, 1));
	MPI_Free_mem(block);

	MPI_Win win;
	MPI_Aint n;
	int unit;
	MPI_Win_allocate_shared(N, 1, MPI_INFO_NULL, WORLD, &own, &win);
	memset(own, 1 + rank, N);
	MPI_Win_fence(0, win);
	MPI_Win_shared_query(win, 1 - rank, &n, &unit, &other);
	CHECK(holds_only(other, N, 2 - rank));
	MPI_Win_free(&win);
	MPI_Finalize();
}

CASE(alloc_mem_honours_the_minimum_alignment, 2) {
	MPI_Info info;
	MPI_Info_create(&info);
	for (long alignment = 1; alignment <= 1 << 21; alignment *= 8) {
		char text[32], *blocks[3];
		sprintf(text, "%ld", alignment);
		MPI_Info_set(info, "mpi_minimum_memory_alignment", text);
		for (int i = 0, n = 24; i < 3; i++, n *= 100) {
			MPI_Alloc_mem(n, info, &blocks[i]);
			EQUAL((uintptr_t)blocks[i] % alignment, 0);
			memset(blocks[i], 1, n);
		}
		for (int i = 0; i < 3; i++) {
			MPI_Free_mem(blocks[i]);
		}
	}
	void *block;
	return_errors();
	MPI_Info_set(info, "mpi_minimum_memory_alignment", "48");
	EQUAL(MPI_Alloc_mem(8, info, &block), MPI_ERR_INFO_VALUE);
	MPI_Info_free(&info);
}

CASE(empty_parts_of_a_shared_window_lie_in_the_contiguous_run, 3) {
	for (int full = 0; full < 3; full++) {
		char *own, *first, *queried;
		MPI_Win win;
		MPI_Aint n;
		int unit;
		MPI_Win_allocate_shared(rank == full ? 4096 : 0, 1, MPI_INFO_NULL, WORLD, &own, &win);
		MPI_Win_shared_query(win, MPI_PROC_NULL, &n, &unit, &first);
		EQUAL(n, 4096);
		EQUAL(own - first, rank > full ? 4096 : 0);
		MPI_Win_shared_query(win, rank, &n, &unit, &queried);
		CHECK(queried == own);
		MPI_Win_free(&win);
	}
}

// Maps pages of alternating protection, which cannot merge, until the process has only so many mappings left.
static int leave_mappings(long left) {
	long limit = 0, page = sysconf(_SC_PAGESIZE);
	FILE *setting = fopen("/proc/sys/vm/max_map_count", "r");
	CHECK(setting != NULL && fscanf(setting, "%ld", &limit) == 1);
	fclose(setting);
	if (limit > 1 << 17) {
		return 0;
	}
	char *pages = mmap(NULL, limit * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	for (long i = 0; i < limit - left; i += 2) {
		EQUAL(mprotect(pages + i * page, page, PROT_READ), 0);
	}
	return 1;
}

CASE(only_shared_windows_fail_when_mappings_run_short, 2) {
	enum { LEFT = 2000 };
	void *base;
	MPI_Win win;
	int error = MPI_SUCCESS, limited = leave_mappings(LEFT);
	return_errors();
	for (int i = 0; i < LEFT && error == MPI_SUCCESS; i++) {
		error = MPI_Win_allocate_shared(64, 1, MPI_INFO_NULL, WORLD, &base, &win);
	}
	EQUAL(error, limited ? MPI_ERR_NO_MEM : MPI_SUCCESS);
	for (int i = 0; i < LEFT; i++) {
		EQUAL(MPI_Alloc_mem(16 << 10, MPI_INFO_NULL, &base), MPI_SUCCESS);
		EQUAL(MPI_Win_allocate(64, 1, MPI_INFO_NULL, WORLD, &base, &win), MPI_SUCCESS);
	}
	MPI_Win_fence(0, win);
	MPI_Put(&(int){10 + rank}, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
	EQUAL(*(int *)base, 11 - rank);
}
