// Jobs that hang, and correct ones that look like them. The tests find a line by the comment at its end.

#define _GNU_SOURCE
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

void barrier_in_library(void);

static const double LONG = 1.5; // seconds: many grace periods
static int rank, size, value;

static double now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec + t.tv_nsec * 1e-9;
}

static __attribute__((noinline)) void compute(double seconds) {
	for (double begun = now(); now() - begun < seconds;) {
	}
}

static inline void receive(int source, MPI_Comm comm) {
	MPI_Recv(&value, 1, MPI_INT, source, 7, comm, MPI_STATUS_IGNORE); // receive
	value++;
}

static void send_to(int dest) { MPI_Send(&rank, 1, MPI_INT, dest, 7, WORLD); }

static void all_receive(void) { receive((rank + 1) % size, WORLD); }

static void in_library(void) {
	if (rank == 0) {
		barrier_in_library(); // library
		value++;
	} else {
		receive(0, WORLD);
	}
}

static void pair_beside_a_runner(void) {
	if (rank == 0) {
		pause();
	}
	receive(3 - rank, WORLD);
}

// Only the pair could send, or revoke.
static void wildcards_beside_a_runner(void) {
	MPI_Comm part;
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_split(WORLD, rank == 0, 0, &part);
	if (rank == 0) {
		pause();
	}
	receive(MPI_ANY_SOURCE, part);
}

static void wildcard_for_the_runner(void) {
	if (rank == 0) {
		usleep(LONG * 1e6);
	} else {
		receive(rank == 1 ? MPI_ANY_SOURCE : 1, WORLD);
	}
	if (rank < 2) {
		send_to(rank + 1);
	}
}

static void revoked_by_the_runner(void) {
	MPI_Comm all;
	MPI_Comm_dup(WORLD, &all);
	MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
	if (rank == 0) {
		while (access(getenv("WARNED"), F_OK) != 0) {
			usleep(20000);
		}
		MPIX_Comm_revoke(all);
	} else {
		receive(3 - rank, all);
	}
}

static void polls(void) {
	MPI_Request request;
	int done = 0;
	if (rank == 0) {
		MPI_Irecv(&value, 1, MPI_INT, 1, 8, WORLD, &request);
		while (!done) {
			MPI_Test(&request, &done, MPI_STATUS_IGNORE); // test
		}
	}
	send_to(0);
	while (!done) {
		MPI_Iprobe(0, 7, WORLD, &done, MPI_STATUS_IGNORE); // probe
	}
}

static void computes_between_polls(void) {
	for (double begun = now(); rank == 0 && now() - begun < LONG; compute(500e-6)) {
		for (int source = 0; source < size; source++) {
			MPI_Iprobe(source, 7, WORLD, &value, MPI_STATUS_IGNORE);
		}
	}
}

// No frame moves.
static void only_one_sided(void) {
	MPI_Win window;
	int *base;
	MPI_Win_allocate(sizeof value, 1, MPI_INFO_NULL, WORLD, &base, &window);
	MPI_Win_lock_all(0, window);
	for (double begun = now(); rank == 0 && now() - begun < LONG;) {
		MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
		MPI_Win_flush(1, window);
		MPI_Iprobe(1, 7, WORLD, &value, MPI_STATUS_IGNORE);
	}
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
}

static void accept_with(const char *timeout) {
	char port[MPI_MAX_PORT_NAME];
	MPI_Info info;
	MPI_Comm other;
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Info_create(&info);
	MPI_Info_set(info, "local", "true");
	MPI_Open_port(info, port);
	MPI_Info_delete(info, "local");
	MPI_Info_set(info, "timeout", timeout);
	MPI_Comm_accept(port, info, 0, WORLD, &other); // accept
	MPI_Close_port(port);
	MPI_Info_free(&info);
}

static int query(void *state, MPI_Status *status) { return (void)state, (void)status, MPI_SUCCESS; }
static int release(void *state) { return (void)state, MPI_SUCCESS; }
static int cancel(void *state, int complete) { return (void)state, (void)complete, MPI_SUCCESS; }

// What completes a generalized request is outside MPI.
static void polls_a_generalized_request(void) {
	MPI_Request request;
	MPI_Grequest_start(query, release, cancel, NULL, &request);
	for (double begun = now(); now() - begun < LONG;) {
		MPI_Test(&request, &value, MPI_STATUS_IGNORE);
	}
	MPI_Grequest_complete(request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void accepts(void) { accept_with("0"); }

static void accepts_for_a_while(void) { accept_with("1.5"); }

static __attribute__((noinline)) void doze(void) {
	sleep(1000); // doze
	value++;
}

static __attribute__((noinline)) void spin(void) {
	for (volatile int i = 0; i >= 0; i = (i + 1) % 1000) { // spin
		value ^= i;
	}
}

static __attribute__((noinline)) void work(void) {
	if (rank == 0) {
		doze(); // call doze
	} else if (rank == 1) {
		compute(1000); // call compute
	} else {
		spin(); // call spin
	}
	value++;
}

static void end_at_signal(int number) { _exit(number); }

static void compute_with_handlers_now_and_then(void) {
	struct sigaction own = {.sa_handler = end_at_signal}, pipe, bus;
	for (int i = 0; i < 10; i++, compute(250e-6)) {
		sigaction(SIGPIPE, &own, &pipe);
		sigaction(SIGBUS, &own, &bus);
		compute(250e-6);
		sigaction(SIGBUS, &bus, NULL);
		sigaction(SIGPIPE, &pipe, NULL);
	}
}

// It has mpirun ask where it is, again and again, while it makes system calls that any signal would cut short.
static void asked_between_system_calls(void) {
	struct epoll_event event;
	struct sigaction before[NSIG], after;
	int nothing = epoll_create1(0);
	for (int number = 1; number < NSIG; number++) {
		before[number].sa_handler = NULL;
		sigaction(number, NULL, &before[number]);
	}
	for (double asked = 0; access(getenv("WARNED"), F_OK) != 0; compute_with_handlers_now_and_then()) {
		if (now() - asked > 0.2) {
			asked = now();
			kill(getppid(), SIGALRM);
		}
		if (epoll_wait(nothing, &event, 1, 1) != 0 || usleep(100) != 0) {
			MPI_Abort(WORLD, 3);
		}
		for (int number = 1; number < NSIG; number++) {
			if (sigaction(number, NULL, &after) == 0 && after.sa_handler != before[number].sa_handler) {
				MPI_Abort(WORLD, 4);
			}
		}
	}
}

static int connections(void) {
	int count = 0;
	for (int descriptor = 0; descriptor < 256; descriptor++) {
		struct sockaddr_storage peer;
		count += getpeername(descriptor, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0 && peer.ss_family != AF_UNIX;
	}
	return count;
}

// Rank 0 takes its time, and the others wait for it in a chain. Until all have counted, no rank waits for a later one:
// two that wait for each other while a message is slow to arrive give cause for suspicion.
static void chain_opens_no_connection(void) {
	int count = 0;
	for (int round = 0; round < 2; round++) {
		if (rank > 0) {
			receive(rank - 1, WORLD);
		} else if (round == 1) {
			usleep(LONG * 1e6);
		}
		count = connections();
		if (rank < size - 1) {
			send_to(rank + 1);
		}
	}
	if (count == 0 || count > 2) {
		printf("rank %d has %d connections\n", rank, count);
	}
	if (rank == size - 1) {
		fclose(fopen(getenv("COUNTED"), "w"));
	}
	while (access(getenv("COUNTED"), F_OK) != 0) {
		usleep(1000);
	}
}

static void overlapping_receives(void) {
	MPI_Request requests[2];
	MPI_Irecv(&value, 1, MPI_INT, rank, 7, WORLD, &requests[0]);
	MPI_Irecv(&value, 1, MPI_INT, rank, 7, WORLD, &requests[1]); // overlap
	MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

#define CASE(function) \
	if (strcmp(argv[1], #function) == 0) function()

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	CASE(all_receive);
	CASE(in_library);
	CASE(pair_beside_a_runner);
	CASE(wildcards_beside_a_runner);
	CASE(wildcard_for_the_runner);
	CASE(revoked_by_the_runner);
	CASE(polls);
	CASE(computes_between_polls);
	CASE(only_one_sided);
	CASE(polls_a_generalized_request);
	CASE(accepts);
	CASE(accepts_for_a_while);
	CASE(work); // call work
	CASE(asked_between_system_calls);
	CASE(chain_opens_no_connection);
	CASE(overlapping_receives);
	MPI_Finalize();
}
