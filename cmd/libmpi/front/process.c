// The process's start, its output and its end.

#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "front.h"

// muster_rank_label returns what starts a message: "rank 3: ", or nothing while the rank is unknown.
const char *muster_rank_label(char room[static 24]) {
	snprintf(room, 24, "rank %d: ", muster_state->rank);
	return muster_state->has_rank ? room : "";
}

// Under a launcher the output is a pipe, where whole blocks would be held back, and lost in an abort.
__attribute__((constructor)) static void buffer_lines(void) {
	bool unbuffered = __fbufsize(stdout) == 1;
	if ((getenv("PMI_FD") != NULL || getenv("PMI_PORT") != NULL || getenv("PMIX_RANK") != NULL) && !unbuffered) {
		setvbuf(stdout, NULL, _IOLBF, 0);
	}
}

// A C program that runs without a launcher spawns from one of the engine's threads, and Go passes that thread's mask on.
__attribute__((constructor)) static void unblock_if_spawned(void) {
	sigset_t mask;
	pthread_sigmask(SIG_SETMASK, NULL, &mask);
	if (getenv("MUSTER_SPAWNED") != NULL && sigismember(&mask, SIGTERM) && sigismember(&mask, SIGRTMAX) && !sigismember(&mask, SIGSEGV)) {
		sigemptyset(&mask);
		pthread_sigmask(SIG_SETMASK, &mask, NULL);
	}
}

static int engine_threads(void) {
	const int *count = __atomic_load_n(&muster_engine.threads, __ATOMIC_ACQUIRE);
	return count != NULL ? __atomic_load_n(count, __ATOMIC_SEQ_CST) : 0;
}

// threads_beside_main returns how many threads live, once the main one has ended, and before that 0.
static int threads_beside_main(void) {
	char line[512], state = 0;
	int threads = 0, file = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
	if (file < 0) {
		return 0;
	}
	ssize_t length = read(file, line, sizeof line - 1);
	close(file);
	line[length > 0 ? length : 0] = '\0';
	const char *name_end = strrchr(line, ')');
	if (name_end != NULL) {
		sscanf(name_end, ") %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %d", &state, &threads);
	}
	return state == 'Z' ? threads - 1 : 0;
}

static void *await_last_thread(void *unused) {
	(void)unused;
	sigset_t none;
	sigemptyset(&none);
	for (;; usleep(10000)) {
		int ours = engine_threads();
		if (threads_beside_main() == ours + 1 && engine_threads() == ours) {
			pthread_sigmask(SIG_SETMASK, &none, NULL);
			exit(0);
		}
	}
}

// After pthread_exit in main, a process ends with its last thread. The engine's never end, so they must not count.
void muster_exit_after_last_thread(void) {
	static pid_t watched; // A later destructor that calls MPI brings the thread here again.
	if (syscall(SYS_gettid) != getpid() || watched == getpid() || muster_opened_before_fork() != NULL) {
		return;
	}
	watched = getpid();
	sigset_t all, present;
	pthread_t thread;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &present);
	pthread_create(&thread, NULL, await_last_thread, NULL);
	pthread_sigmask(SIG_SETMASK, &present, NULL);
}
