#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "case.h"

static int *volatile nowhere = (int *)8192;
static sigjmp_buf recovery;

static void recover(int number) { siglongjmp(recovery, 1); }

CASE(fault_handler_of_the_program_keeps_working, 2) {
	volatile int faults = 0;
	signal(SIGSEGV, recover);
	for (volatile int i = 0; i < 3; i++) {
		if (sigsetjmp(recovery, 1) == 0) {
			*nowhere = 1;
		} else {
			faults++;
		}
		MPI_Barrier(WORLD);
	}
	EQUAL(faults, 3);
}

static _Atomic int ticks;

// A new goroutine's stack is far smaller than what this uses.
static void tick(int number) {
	volatile char room[16 << 10];
	for (size_t i = 0; i < sizeof room; i++) {
		room[i] = -1;
	}
	ticks++;
}

CASE(timer_handler_may_interrupt_any_call, 2) {
	signal(SIGALRM, tick);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
	for (int fewest = 0; fewest < 100;) {
		MPI_Comm copy;
		MPI_Comm_dup(WORLD, &copy);
		MPI_Allreduce((int[]){ticks}, &fewest, 1, MPI_INT, MPI_MIN, copy);
		MPI_Comm_free(&copy);
	}
}

CASE(blocked_signal_waits_for_the_program, 1) {
	sigset_t set;
	int number;
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, NULL);
	kill(getpid(), SIGUSR1);
	usleep(20000);
	sigwait(&set, &number);
	EQUAL(number, SIGUSR1);
}

CASE(child_of_a_fork_may_ask_whether_mpi_runs, 2) {
	int status, running;
	if (fork() == 0) {
		MPI_Initialized(&running);
		exit(running ? 5 : 6);
	}
	wait(&status);
	EQUAL(WEXITSTATUS(status), 5);
	MPI_Barrier(WORLD);
}

SCENARIO(fault_in_c) {
	start();
	printf("last words\n");
	*nowhere = 1;
}

SCENARIO(bad_buffer) {
	start();
	MPI_Sendrecv(nowhere, 1, MPI_INT, 0, 0, &size, 1, MPI_INT, 0, 0, SELF, IGNORE);
}

SCENARIO(broken_pipe) {
	int ends[2];
	start();
	CHECK(pipe(ends) == 0 && close(ends[0]) == 0 && write(ends[1], "x", 1) == 1);
}

static void give_up(int number) { MPI_Abort(WORLD, 42); }

SCENARIO(abort_in_handler) {
	start();
	signal(SIGALRM, give_up);
	ualarm(20000, 0);
	MPI_Recv(&size, 1, MPI_INT, 0, 0, SELF, IGNORE);
}

// Large types that are made and dropped keep Go's collector running.
SCENARIO(abort_in_handler_during_a_collection) {
	enum { BLOCKS = 20000 };
	static int displacements[BLOCKS];
	for (int i = 0; i < BLOCKS; i++) {
		displacements[i] = 3 * i + i % 2;
	}
	start();
	signal(SIGALRM, give_up);
	ualarm(30000, 0);
	for (MPI_Datatype type;; MPI_Type_free(&type)) {
		MPI_Type_create_indexed_block(BLOCKS, 1, displacements, MPI_INT, &type);
	}
}

SCENARIO(abort_from_a_fault_in_printf) {
	start();
	signal(SIGSEGV, give_up);
	printf("last words");
	flockfile(stdout); // Some C libraries read the arguments before they lock.
	printf(" are %s.", (char *)nowhere);
}

// The handler runs while the front holds the rank's lock.
SCENARIO(abort_from_a_fault_in_a_fast_call) {
	char *unreadable = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	start();
	signal(SIGSEGV, give_up);
	for (int i = 0; i < 100; i++) {
		MPI_Sendrecv(NULL, 0, MPI_CHAR, 1 - rank, 0, NULL, 0, MPI_CHAR, 1 - rank, 0, WORLD, IGNORE);
	}
	MPI_Send(unreadable, 1, MPI_CHAR, 1 - rank, 0, WORLD);
}

SCENARIO(setting_made_in_main) {
	setenv("MUSTER_EAGER_LIMIT", "lots", 1);
	start();
}
