// A program cannot tell that a Go runtime lives in it.

#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "case.h"

// churn keeps the thread in Go, and Go's collector running.
static void churn(void) {
	enum { BLOCKS = 20000 };
	static __thread int displacements[BLOCKS];
	for (int i = 0; i < BLOCKS; i++) {
		displacements[i] = 3 * i + i % 2;
	}
	MPI_Datatype type;
	MPI_Type_create_indexed_block(BLOCKS, 1, displacements, MPI_INT, &type);
	int bytes;
	MPI_Type_size(type, &bytes);
	EQUAL(bytes, BLOCKS * sizeof(int));
	MPI_Type_free(&type);
}

static _Atomic int arrivals;

static void note(int number) { arrivals++; }

static int is_fault(int number) { return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL || number == SIGTRAP; }

PROGRAM(handlers_and_mask_stay_as_they_were_and_no_signal_comes, 1) {
	sigset_t mask;
	sigemptyset(&mask);
	sigaddset(&mask, SIGCHLD);
	sigaddset(&mask, SIGPROF);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	for (int number = 1; number < NSIG; number++) {
		sigaction(number, &(struct sigaction){.sa_handler = note}, NULL);
	}
	start();
	for (int i = 0; i < 100; i++) {
		churn();
	}
	sigprocmask(SIG_SETMASK, NULL, &mask);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (number != SIGKILL && number != SIGSTOP && sigaction(number, NULL, &action) == 0) {
			CHECK(action.sa_handler == note && !(action.sa_flags & SA_ONSTACK));
			EQUAL(sigismember(&mask, number), number == SIGCHLD || number == SIGPROF);
		}
	}
	EQUAL(arrivals, 0);
	MPI_Finalize();
}

CASE(no_other_thread_takes_a_signal_that_the_program_blocks, 2) {
	churn();
	DIR *threads = opendir("/proc/self/task");
	int others = 0;
	for (struct dirent *thread; (thread = readdir(threads)) != NULL;) {
		char path[300], line[256];
		unsigned long long blocked = 0;
		if (atoi(thread->d_name) == 0 || atoi(thread->d_name) == getpid()) {
			continue;
		}
		snprintf(path, sizeof path, "/proc/self/task/%s/status", thread->d_name);
		FILE *status = fopen(path, "r");
		while (fgets(line, sizeof line, status) != NULL && sscanf(line, "SigBlk: %llx", &blocked) != 1) {
		}
		fclose(status);
		for (int number = 1; number < NSIG; number++) {
			if (!is_fault(number) && number != SIGKILL && number != SIGSTOP && (number < 32 || number >= SIGRTMIN)) {
				EQUAL(blocked >> (number - 1) & 1 ? number : 0, number);
			}
		}
		others++;
	}
	CHECK(others > 0);
}

static void use_much_stack(int number) {
	volatile char room[3 << 20];
	for (size_t i = sizeof room; i > 0; i -= 2048) {
		room[i - 1] = -1;
	}
	arrivals++;
}

static void *churn_under_a_timer(void *unused) {
	sigset_t none;
	sigemptyset(&none);
	pthread_sigmask(SIG_SETMASK, &none, NULL);
	for (int goal = arrivals + 15; arrivals < goal;) {
		churn();
	}
	return NULL;
}

PROGRAM(handler_has_the_whole_stack_of_any_thread, 1) {
	struct rlimit stack;
	getrlimit(RLIMIT_STACK, &stack);
	stack.rlim_cur = 8 << 20;
	setrlimit(RLIMIT_STACK, &stack);
	MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
	for (int flags = 0; flags <= SA_ONSTACK; flags += SA_ONSTACK) {
		sigaction(SIGPROF, &(struct sigaction){.sa_handler = use_much_stack, .sa_flags = flags}, NULL);
		setitimer(ITIMER_PROF, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
		churn_under_a_timer(NULL);
		sigset_t all;
		sigfillset(&all);
		pthread_sigmask(SIG_SETMASK, &all, NULL);
		pthread_t thread;
		pthread_attr_t attributes;
		pthread_attr_init(&attributes);
		pthread_attr_setstacksize(&attributes, 4 << 20);
		pthread_create(&thread, &attributes, churn_under_a_timer, NULL);
		pthread_join(thread, NULL);
	}
	MPI_Finalize();
}

static MPI_Comm reversed;
static volatile int answers[3];

static void ask(int number) {
	int got[3];
	MPI_Comm_rank(WORLD, &got[0]);
	MPI_Comm_rank(reversed, &got[1]);
	MPI_Comm_size(reversed, &got[2]);
	for (int i = 0; i < 3; i++) {
		answers[i] = got[i];
	}
	arrivals++;
}

CASE(handler_may_ask_for_its_rank_in_any_communicator, 2) {
	MPI_Comm_split(WORLD, 0, -rank, &reversed);
	signal(SIGALRM, ask);
	ualarm(1000, 1000);
	while (arrivals < 20) {
		churn();
	}
	ualarm(0, 0);
	SAME_INTS((int *)answers, rank, 1 - rank, 2);
	MPI_Comm freed = reversed;
	MPI_Comm_free(&reversed);
	return_errors();
	EQUAL(MPI_Comm_rank(freed, &(int){0}), MPI_ERR_COMM);
}

static int status_of_child(void) {
	int status;
	wait(&status);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

PROGRAM(child_forked_before_mpi_starts_may_start_it, 2) {
	char text[MPI_MAX_LIBRARY_VERSION_STRING];
	int n;
	MPI_Get_version(&n, &n);
	MPI_Get_library_version(text, &n);
	MPI_Get_processor_name(text, &n);
	if (fork() != 0) {
		exit(status_of_child());
	}
	alarm(60);
	start();
	MPI_Allreduce((int[]){1}, &n, 1, MPI_INT, MPI_SUM, WORLD);
	EQUAL(n, 2);
	MPI_Finalize();
}

SCENARIO(calls_after_a_fork) {
	start();
	if (fork() == 0) {
		alarm(60);
		exit(MPI_Barrier(WORLD));
	}
	printf("fatal: %d\n", status_of_child());
	return_errors();
	if (fork() == 0) {
		char text[MPI_MAX_ERROR_STRING];
		MPI_Error_string(MPI_Barrier(WORLD), text, &(int){0});
		MPI_Comm_size(WORLD, &size);
		printf("child of %d: %s\n", size, text);
		exit(0);
	}
	EQUAL(status_of_child(), 0);
	MPI_Barrier(WORLD);
	MPI_Finalize();
}

SCENARIO(spawn_reports_the_childs_mask) {
	MPI_Comm other;
	int blocked = 0;
	start();
	MPI_Comm_get_parent(&other);
	if (other == MPI_COMM_NULL) {
		char *arguments[] = {"spawn_reports_the_childs_mask", NULL};
		MPI_Comm_spawn(program_invocation_name, arguments, 1, MPI_INFO_NULL, 0, SELF, &other, MPI_ERRCODES_IGNORE);
		MPI_Recv(&blocked, 1, MPI_INT, 0, 0, other, IGNORE);
		printf("%d blocked\n", blocked);
	} else {
		sigset_t mask;
		sigprocmask(SIG_SETMASK, NULL, &mask);
		for (int number = 1; number < NSIG; number++) {
			blocked += sigismember(&mask, number) == 1;
		}
		MPI_Send(&blocked, 1, MPI_INT, 0, 0, other);
	}
	MPI_Comm_disconnect(&other);
	MPI_Finalize();
}

static void *outlive_main(void *main_thread) {
	pthread_join(*(pthread_t *)main_thread, NULL);
	start();
	MPI_Finalize();
	usleep(50000);
	printf("the last thread ends");
	return NULL;
}

SCENARIO(main_thread_exits_first) {
	static pthread_t main_thread, other;
	main_thread = pthread_self();
	alarm(60);
	pthread_create(&other, NULL, outlive_main, &main_thread);
	pthread_exit(NULL);
}

PROGRAM(limits_and_environment_stay_as_they_were, 2) {
	struct rlimit limit;
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = 200;
	setrlimit(RLIMIT_NOFILE, &limit);
	unsetenv("PATH"); // This leaves a gap in the block where Go looks for the kernel's auxiliary vector.
	char *before[1000] = {0};
	for (int i = 0; i < 1000 && environ[i] != NULL; i++) {
		before[i] = strdup(environ[i]);
	}
	start();
	getrlimit(RLIMIT_NOFILE, &limit);
	EQUAL(limit.rlim_cur, 200);
	for (int i = 0; i < 1000 && (environ[i] != NULL || before[i] != NULL); i++) {
		CHECK(environ[i] != NULL && before[i] != NULL && strcmp(environ[i], before[i]) == 0);
	}
	MPI_Finalize();
}

SCENARIO(half_the_address_limit_is_left) {
	struct rlimit limit;
	getrlimit(RLIMIT_AS, &limit);
	start();
	for (int i = 0; i < 30; i++) {
		churn();
	}
	MPI_Barrier(WORLD);
	CHECK(mmap(NULL, limit.rlim_cur / 2, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
	MPI_Finalize();
}

static long address_space_in_use(void) {
	long pages = 0;
	FILE *sizes = fopen("/proc/self/statm", "r");
	EQUAL(fscanf(sizes, "%ld", &pages), 1);
	fclose(sizes);
	return pages * getpagesize();
}

SCENARIO(peers_memory_is_not_mapped_past_half_the_address_limit) {
	enum { N = 24 << 20, BLOCK = 1 << 20 };
	struct rlimit limit;
	char *block, *base;
	MPI_Win win;
	getrlimit(RLIMIT_AS, &limit);
	start();
	long program = (long)limit.rlim_cur / 2 - address_space_in_use();
	CHECK(mmap(NULL, program, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
	long before = address_space_in_use();

	MPI_Alloc_mem(N, MPI_INFO_NULL, &block);
	char *out = block + N - size * BLOCK, *in = out - size * BLOCK;
	memset(out, 1 + rank, size * BLOCK);
	MPI_Alltoall(out, BLOCK, MPI_BYTE, in, BLOCK, MPI_BYTE, WORLD);
	for (int i = 0; i < size * BLOCK; i += 1000) {
		EQUAL(in[i], 1 + i / BLOCK);
	}
	MPI_Free_mem(block);
	CHECK(address_space_in_use() - before < N);

	MPI_Win_allocate(N, 1, MPI_INFO_NULL, WORLD, &base, &win);
	CHECK(address_space_in_use() - before < 2 * N);
	MPI_Win_fence(0, win);
	MPI_Put(&(char){1 + rank}, 1, MPI_CHAR, (rank + 1) % size, N - 1, 1, MPI_CHAR, win);
	MPI_Win_fence(0, win);
	EQUAL(base[N - 1], 1 + (rank + size - 1) % size);
	MPI_Win_free(&win);
	MPI_Finalize();
}

static long reads_so_far(void) {
	long reads = -1;
	FILE *counts = fopen("/proc/thread-self/io", "r");
	if (counts != NULL) {
		EQUAL(fscanf(counts, "%*s %*s %*s %*s syscr: %ld", &reads), 1);
		fclose(counts);
	}
	return reads;
}

static void reduce_often(void) {
	int sum = 0;
	for (int i = 0; i < 1000; i++) {
		MPI_Reduce_local((int[]){1}, &sum, 1, MPI_INT, MPI_SUM);
	}
	EQUAL(sum, 1000);
}

// What would make a fiber's calls dear is reading /proc/self/maps.
CASE(calls_from_a_fiber_read_no_files, 1) {
	static char stack[64 << 10];
	ucontext_t back, fiber;
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
	fiber.uc_link = &back;
	makecontext(&fiber, reduce_often, 0);
	long before = reads_so_far();
	swapcontext(&back, &fiber);
	CHECK(reads_so_far() - before < 100);
}

CASE(status_survives_the_fortran_forms, 1) {
	MPI_Status status, back;
	MPI_Fint old[MPI_F_STATUS_SIZE];
	MPI_F08_status modern;
	MPI_Sendrecv((int[]){1, 2}, 2, MPI_INT, 0, 9, (int[3]){0}, 3, MPI_INT, 0, 9, SELF, &status);
	MPI_Status_c2f(&status, old);
	EQUAL(old[MPI_F_TAG], 9);
	MPI_Status_f2f08(old, &modern);
	MPI_Status_f082c(&modern, &back);
	memset(old, 0, sizeof old);
	memset(&modern, 0, sizeof modern);
	MPI_Status_c2f08(&back, &modern);
	MPI_Status_f082f(&modern, old);
	memset(&back, 0, sizeof back);
	MPI_Status_f2c(old, &back);
	EQUAL(back.MPI_TAG, 9);
	EQUAL(count_of(&back, MPI_INT), 2);
	return_errors();
	EQUAL(MPI_Status_f2c(MPI_F_STATUS_IGNORE, &back), MPI_ERR_ARG);
}

static int descend(volatile char *above) {
	volatile char frame[1024] = {above[0]};
	return frame[0] == 0 ? descend(frame) + frame[1] : 0;
}

SCENARIO(stack_overflow) {
	struct rlimit stack;
	getrlimit(RLIMIT_STACK, &stack);
	stack.rlim_cur = 1 << 20;
	setrlimit(RLIMIT_STACK, &stack);
	start();
	descend("");
}

SCENARIO(library_version) {
	char text[MPI_MAX_LIBRARY_VERSION_STRING];
	MPI_Get_library_version(text, &(int){0});
	puts(text);
}

// Go's sysmon, and no other thread, must give way to a program that computes between calls.
CASE(one_thread_of_the_library_is_a_batch_thread, 2) {
	MPI_Barrier(WORLD);
	glob_t threads;
	EQUAL(glob("/proc/self/task/*", 0, NULL, &threads), 0);
	int batch = 0;
	for (size_t i = 0; i < threads.gl_pathc; i++)
		batch += sched_getscheduler(atoi(strrchr(threads.gl_pathv[i], '/') + 1)) == SCHED_BATCH;
	globfree(&threads);
	EQUAL(batch, 1);
	EQUAL(sched_getscheduler(0), SCHED_OTHER);
}
