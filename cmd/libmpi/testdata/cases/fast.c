// The front's fast calls, mixed with those of the engine.

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

#include "case.h"

enum { MOST = 24, LONGEST = 40000, COMMS = 2, TAGS = 3 };

// A type that the front does not know sends a call to the engine.
static MPI_Datatype engine_byte;

static bool made_by_front(MPI_Request request) { return (MPI_Request_toint(request) & 0xffffff) / 512 == 2; }

// All ranks play the same script, each sending to the rank that is shift ahead. A receive then has one sender, so the
// standard says which message it gets, whatever the timing.
struct model {
	unsigned seed;
	MPI_Comm comms[COMMS], aside;
	int count, to, from, by_front;
	struct message {
		int comm, tag, size;
		bool matched;
		unsigned char data[LONGEST];
	} messages[MOST];
	struct receive {
		int message, room;
		unsigned char data[LONGEST + 1];
	} receives[MOST];
	MPI_Request requests[2 * MOST]; // the receives, and then the sends
	bool persistent[2 * MOST], active[2 * MOST];
};

static int pick(struct model *m, int n) { return rand_r(&m->seed) / 8 % n; }

static MPI_Datatype pick_type(struct model *m, int slowness) { return pick(m, 16) < slowness ? engine_byte : MPI_BYTE; }

static void check_received(struct model *m, int i, const MPI_Status *status) {
	struct receive *r = &m->receives[i];
	struct message *want = &m->messages[r->message];
	if (status != IGNORE) {
		EQUAL(status->MPI_SOURCE, m->from);
		EQUAL(status->MPI_TAG, want->tag);
		EQUAL(count_of(status, MPI_BYTE), want->size);
		CHECK(!cancelled(status));
	}
	CHECK(memcmp(r->data, want->data, want->size) == 0);
	EQUAL(r->data[want->size], 0xee);
}

static void started(struct model *m, int i, bool persistent) {
	m->persistent[i] = persistent, m->active[i] = true;
	m->by_front += made_by_front(m->requests[i]);
	if (persistent) {
		MPI_Start(&m->requests[i]);
	}
}

static void completed(struct model *m, int i, const MPI_Status *status) {
	if (m->active[i] && i < MOST) {
		check_received(m, i, status);
	}
	if (m->active[i] && m->persistent[i]) {
		MPI_Request_free(&m->requests[i]);
	}
	CHECK(m->requests[i] == MPI_REQUEST_NULL);
	m->active[i] = false;
}

static void send_next(struct model *m, int i, int slowness) {
	struct message *s = &m->messages[i];
	MPI_Datatype type = pick_type(m, slowness);
	int how = pick(m, 8);
	if (how == 0 && s->size <= 1000) {
		MPI_Send(s->data, s->size, type, m->to, s->tag, m->comms[s->comm]);
		return;
	}
	(how == 1 ? MPI_Send_init : how == 2 && (slowness > 0 || pick(m, 4) == 0) ? MPI_Issend : MPI_Isend)(
		s->data, s->size, type, m->to, s->tag, m->comms[s->comm], &m->requests[MOST + i]);
	started(m, MOST + i, how == 1);
}

// oldest returns the oldest message that has no receive and fits a pattern.
static int oldest(struct model *m, int comm, int tag) {
	int i = 0;
	while (m->messages[i].matched || (comm >= 0 && m->messages[i].comm != comm) || (tag >= 0 && m->messages[i].tag != tag)) {
		i++;
	}
	return i;
}

static void receive_next(struct model *m, int i, int sent, int slowness) {
	int aim = pick(m, m->count);
	if (m->messages[aim].matched || pick(m, 16) > 2 * slowness) {
		aim = oldest(m, -1, -1);
	}
	int source = pick(m, 3) == 0 ? MPI_ANY_SOURCE : m->from, tag = pick(m, 3) == 0 ? MPI_ANY_TAG : m->messages[aim].tag;
	struct receive *r = &m->receives[i];
	struct message *want = &m->messages[r->message = oldest(m, m->messages[aim].comm, tag)];
	MPI_Comm comm = m->comms[want->comm];
	MPI_Datatype type = pick_type(m, slowness);
	MPI_Status status;
	want->matched = true;
	r->room = pick(m, 2) ? want->size : LONGEST;
	memset(r->data, 0xee, want->size + 1);
	int how = pick(m, 8);
	if (how > 2 || r->message >= sent) {
		(how == 3 ? MPI_Recv_init : MPI_Irecv)(r->data, r->room, type, source, tag, comm, &m->requests[i]);
		started(m, i, how == 3);
		return;
	}
	if (how == 2 && pick(m, 3) == 0) {
		MPI_Message message = MPI_MESSAGE_NO_PROC;
		for (int found = false; !found;) {
			MPI_Improbe(source, tag, comm, &found, &message, IGNORE);
			EQUAL(found, message != MPI_MESSAGE_NULL);
		}
		MPI_Mrecv(r->data, r->room, type, &message, &status);
		check_received(m, i, &status);
		return;
	}
	for (int found = how == 0; !found;) {
		found = true;
		how == 1 ? MPI_Probe(source, tag, comm, &status) : MPI_Iprobe(source, tag, comm, &found, &status);
		CHECK(!found || (status.MPI_TAG == want->tag && count_of(&status, MPI_BYTE) == want->size));
	}
	MPI_Recv(r->data, r->room, type, source, tag, comm, &status);
	check_received(m, i, &status);
}

// cancel_both cancels a receive and a send that nothing will match.
static void cancel_both(struct model *m) {
	MPI_Request requests[2];
	MPI_Status statuses[2];
	int in, out = 0;
	MPI_Irecv(&in, 1, MPI_INT, m->from, 1, m->aside, &requests[0]);
	MPI_Isend(&out, 1, MPI_INT, m->to, 2, m->aside, &requests[1]);
	MPI_Cancel(&requests[0]);
	MPI_Cancel(&requests[1]);
	MPI_Waitall(2, requests, statuses);
	CHECK(cancelled(&statuses[0]) && cancelled(&statuses[1]));
}

static void complete_all(struct model *m) {
	MPI_Status statuses[2 * MOST];
	int how = pick(m, 8), tests = pick(m, 2), done = false, index = 0, indices[2 * MOST];
	for (int i = 0; how < 2 && i < 2 * MOST; i++) {
		for (done = false; !done;) {
			done = true;
			how == 0 ? MPI_Wait(&m->requests[i], statuses) : MPI_Test(&m->requests[i], &done, statuses);
		}
		completed(m, i, statuses);
	}
	while ((how == 2 || how == 3) && !(done && index == MPI_UNDEFINED)) {
		done = true;
		how == 2 ? MPI_Waitany(2 * MOST, m->requests, &index, statuses) : MPI_Testany(2 * MOST, m->requests, &index, &done, statuses);
		if (index != MPI_UNDEFINED) {
			completed(m, index, statuses);
		}
	}
	while (how == 4 && index != MPI_UNDEFINED) {
		memset(statuses, 0xff, sizeof statuses);
		(tests ? MPI_Testsome : MPI_Waitsome)(2 * MOST, m->requests, &index, indices, statuses);
		CHECK(tests || index != 0);
		for (int i = 0; i < index; i++) {
			CHECK(m->active[indices[i]] && statuses[i].MPI_ERROR == MPI_SUCCESS);
			completed(m, indices[i], &statuses[i]);
		}
	}
	while (how == 5 && !done) {
		MPI_Testall(2 * MOST, m->requests, &done, statuses);
	}
	if (how > 5) {
		MPI_Waitall(2 * MOST, m->requests, how == 6 ? statuses : MPI_STATUSES_IGNORE);
	}
	for (int i = 0; i < 2 * MOST; i++) {
		completed(m, i, how == 7 ? IGNORE : &statuses[i]);
	}
}

static void play_round(struct model *m, int round) {
	static const int sizes[] = {0, 1, 8, 8, 8, 32, 33, 64, 65, 1000, 4000, LONGEST};
	int shift = pick(m, 4) == 0 ? 0 : 1 + pick(m, size - 1), slowness = pick(m, 2) ? 0 : pick(m, 9);
	m->to = (rank + shift) % size, m->from = (rank + size - shift) % size, m->count = 1 + pick(m, pick(m, 2) ? 4 : MOST);
	for (int i = 0; i < m->count; i++) {
		struct message *s = &m->messages[i];
		s->comm = pick(m, COMMS), s->tag = pick(m, TAGS), s->size = sizes[pick(m, 11 + (slowness > 0))], s->matched = false;
		for (int at = 0; at < s->size; at++) {
			s->data[at] = (unsigned char)(round + 31 * i + at * 7 + (at >> 8));
		}
	}
	for (int sent = 0, received = 0; sent < m->count || received < m->count;) {
		if (received == m->count || (sent < m->count && pick(m, 2))) {
			send_next(m, sent++, slowness);
		} else {
			receive_next(m, received++, sent, slowness);
		}
		if (pick(m, 256) < slowness) {
			cancel_both(m);
		}
	}
	complete_all(m);
	// No rank may start the next round, in which it has another partner, while a wildcard of this one waits.
	for (int step = 1; step < size; step++) {
		MPI_Sendrecv(NULL, 0, MPI_INT, (rank + step) % size, 3, NULL, 0, MPI_INT, (rank + size - step) % size, 3, m->aside, IGNORE);
	}
}

static struct model *new_model(unsigned seed) {
	struct model *m = calloc(1, sizeof *m);
	m->seed = seed;
	MPI_Comm_dup(WORLD, &m->aside);
	for (int i = 0; i < COMMS; i++) {
		MPI_Comm_split(WORLD, 0, rank, &m->comms[i]);
	}
	for (int i = 0; i < 2 * MOST; i++) {
		m->requests[i] = MPI_REQUEST_NULL;
	}
	return m;
}

static int rounds;

static void *play(void *model) {
	for (int round = 0; round < rounds; round++) {
		play_round(model, round);
	}
	return NULL;
}

static void play_alone(int length) {
	const char *seed = getenv("SEED");
	struct model *m = new_model(seed != NULL ? atoi(seed) : 1);
	MPI_Type_dup(MPI_BYTE, &engine_byte);
	rounds = length;
	play(m);
	CHECK(m->by_front > rounds / 4);
}

// Each answer lets the next message go, so the receiver's front finds nearly all of them in its ring.
CASE(fast_calls_answer_synchronous_sends, 2) {
	static const int sizes[] = {0, 8, 24, 25, 32, 33, 1000, 4000};
	unsigned char data[4001];
	for (int round = 0; round < 4000; round++) {
		int n = sizes[round / 2 % 8];
		MPI_Status status;
		memset(data, 0xee, sizeof data);
		if (round % 2 == rank) {
			for (int at = 0; at < n; at++) {
				data[at] = (unsigned char)(round + at);
			}
			MPI_Ssend(data, n, MPI_BYTE, !rank, round, WORLD);
			continue;
		}
		MPI_Recv(data, round % 3 ? n : n + 1, MPI_BYTE, round % 5 ? !rank : MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
		CHECK(status.MPI_TAG == round && count_of(&status, MPI_BYTE) == n && data[n] == 0xee);
		for (int at = 0; at < n; at++) {
			EQUAL(data[at], (unsigned char)(round + at));
		}
	}
}

CASE(fast_calls_follow_the_model, 2) { play_alone(4000); }

CASE(fast_calls_follow_the_model_among_three, 3) { play_alone(500); }

// The front's waits then yield, without the lock.
PROGRAM(fast_calls_follow_the_model_on_one_core, 3) {
	cpu_set_t launchers, first = {0};
	EQUAL(sched_getaffinity(getppid(), sizeof launchers, &launchers), 0);
	for (int cpu = 0; CPU_COUNT(&first) == 0; cpu++) {
		if (CPU_ISSET(cpu, &launchers)) {
			CPU_SET(cpu, &first);
		}
	}
	EQUAL(sched_setaffinity(0, sizeof first, &first), 0);
	start();
	play_alone(500);
	MPI_Finalize();
}

PROGRAM(fast_calls_follow_the_model_with_little_credit, 2) {
	setenv("MUSTER_UNEXPECTED_LIMIT", "256KiB", 1);
	start();
	play_alone(2000);
	MPI_Finalize();
}

static void *make_garbage(void *stop) {
	while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED)) {
		MPI_Info info;
		MPI_Info_create(&info);
		for (char key[] = "a"; key[0] <= 'z'; key[0]++) {
			MPI_Info_set(info, key, "some text that the engine copies, and that its collector must then free again");
		}
		MPI_Info_free(&info);
		usleep(50);
	}
	return NULL;
}

// in_threads gives each of some threads a model of its own, and makes the engine collect all the while.
static void in_threads(void *(*body)(void *), int length) {
	enum { THREADS = 3 };
	pthread_t threads[THREADS], collector;
	struct model *models[THREADS];
	bool stop = false;
	int level;
	setenv("GOGC", "1", 1);
	MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	MPI_Type_dup(MPI_BYTE, &engine_byte);
	rounds = length;
	for (int t = 0; t < THREADS; t++) {
		models[t] = new_model(100 + t);
	}
	pthread_create(&collector, NULL, make_garbage, &stop);
	for (int t = 0; t < THREADS; t++) {
		pthread_create(&threads[t], NULL, body, models[t]);
	}
	for (int t = 0; t < THREADS; t++) {
		pthread_join(threads[t], NULL);
		CHECK(models[t]->by_front > 0);
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	pthread_join(collector, NULL);
	MPI_Finalize();
}

PROGRAM(fast_calls_follow_the_model_in_threads_during_collections, 2) { in_threads(play, 150); }

// stream does little but make fast calls, so that threads meet inside them.
static void *stream(void *model) {
	enum { WINDOW = 16 };
	struct model *m = model;
	// The front declines while another thread is in the engine, which may be so in every round. Then go on, with this rank alone.
	for (int round = 0; round < rounds || (m->by_front == 0 && round < 1000 * rounds); round++) {
		int out[WINDOW], in[WINDOW], peer = round < rounds ? (rank + round / 64) % size : rank;
		for (int i = 0; i < WINDOW; i++) {
			out[i] = rand_r(&m->seed), in[i] = -1;
			MPI_Irecv(&in[i], sizeof *in, MPI_BYTE, peer, 0, m->aside, &m->requests[i]);
			MPI_Isend(&out[i], sizeof *out, out[i] % 1024 == 0 ? engine_byte : MPI_BYTE, peer, 0, m->aside, &m->requests[WINDOW + i]);
		}
		m->by_front += made_by_front(m->requests[0]);
		MPI_Waitall(2 * WINDOW, m->requests, MPI_STATUSES_IGNORE);
		CHECK(memcmp(in, out, sizeof in) == 0);
	}
	return NULL;
}

PROGRAM(fast_calls_of_threads_exclude_each_other, 1) { in_threads(stream, 10000); }

PROGRAM(fast_calls_of_threads_share_a_ring, 2) { in_threads(stream, 500); }

// The front's place for a communicator outlives the Go memory that it has pointed to.
PROGRAM(collector_never_sees_what_the_front_knew_of_a_freed_communicator, 1) {
	enum { MANY = 500 };
	MPI_Comm comms[MANY];
	setenv("GOGC", "1", 1);
	start();
	for (int round = 0; round < 30; round++) {
		for (int i = 0, found; i < MANY; i++) {
			MPI_Comm_dup(SELF, &comms[i]);
			MPI_Iprobe(0, 0, comms[i], &found, IGNORE);
			CHECK(!found);
		}
		for (int i = 0; i < MANY; i++) {
			MPI_Comm_free(&comms[i]);
		}
		for (int i = 0; i < 5000; i++) {
			MPI_Datatype garbage;
			MPI_Type_contiguous(2, MPI_INT, &garbage);
			MPI_Type_free(&garbage);
		}
	}
	MPI_Finalize();
}

// warm_up leaves a communicator of two ranks ready for fast calls.
static void warm_up(MPI_Comm comm) {
	for (int i = 0, in; i < 4; i++) {
		MPI_Request request;
		MPI_Irecv(&in, 1, MPI_INT, 1 - rank, 0, comm, &request);
		MPI_Send(&i, 1, MPI_INT, 1 - rank, 0, comm);
		MPI_Wait(&request, IGNORE);
	}
}

// defer makes a receive that the front has deferred. The other rank must not send yet.
static MPI_Request defer(void *buffer, int count, int tag, MPI_Comm comm) {
	for (int tries = 0;; tries++) {
		MPI_Request request;
		MPI_Irecv(buffer, count, MPI_INT, 1 - rank, tag, comm, &request);
		if (made_by_front(request)) {
			return request;
		}
		CHECK(tries < 100);
		MPI_Cancel(&request);
		MPI_Wait(&request, IGNORE);
	}
}

// Rank 1 makes no call, and sees that a synchronous send has ended when a flag in shared memory changes.
CASE(deferred_receive_matches_while_the_program_computes, 2) {
	int value = 7, *flags, unit;
	MPI_Aint length;
	MPI_Win window;
	MPI_Win_allocate_shared(rank == 0 ? 2 * sizeof(int) : 0, 1, MPI_INFO_NULL, WORLD, &flags, &window);
	MPI_Win_shared_query(window, 0, &length, &unit, &flags);
	if (rank == 0) {
		flags[0] = flags[1] = 0;
	}
	MPI_Barrier(WORLD);
	warm_up(WORLD);
	MPI_Request request = rank == 1 ? defer(&value, 1, 5, WORLD) : MPI_REQUEST_NULL;
	if (rank == 1) {
		__atomic_store_n(&flags[0], 1, __ATOMIC_RELEASE);
	}
	while (!__atomic_load_n(&flags[rank], __ATOMIC_ACQUIRE)) {
		usleep(100);
	}
	if (rank == 0) {
		MPI_Ssend(&(int){42}, 1, MPI_INT, 1, 5, WORLD);
		__atomic_store_n(&flags[1], 1, __ATOMIC_RELEASE);
	}
	MPI_Wait(&request, IGNORE);
	EQUAL(value, rank == 1 ? 42 : 7);
	MPI_Win_free(&window);
}

CASE(deferred_receive_reports_truncation_to_its_freed_communicator, 2) {
	MPI_Comm comm;
	int values[2] = {1, 2}, length;
	char text[MPI_MAX_ERROR_STRING];
	MPI_Comm_dup(WORLD, &comm);
	MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
	warm_up(comm);
	MPI_Request request = rank == 1 ? defer(values, 1, 7, comm) : MPI_REQUEST_NULL;
	if (rank == 1) {
		MPI_Comm_free(&comm);
		MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD); // In a barrier, rank 0 would send too early.
	} else {
		MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, IGNORE);
		MPI_Send(values, 2, MPI_INT, 1, 7, comm);
		return;
	}
	EQUAL(MPI_Waitall(1, &request, MPI_STATUSES_IGNORE), MPI_ERR_IN_STATUS);
	MPI_Error_string(MPI_ERR_IN_STATUS, text, &length);
	CHECK(strstr(text, "MPI_Irecv from rank 0, tag 7") != NULL && request == MPI_REQUEST_NULL);
}

CASE(fast_calls_leave_mistakes_to_the_engine, 2) {
	MPI_Request requests[2], stale;
	int value = 0, peer = 1 - rank;
	return_errors();
	warm_up(WORLD);
	EQUAL(MPI_Send(&value, 1, MPI_INT, 2, 0, WORLD), MPI_ERR_RANK);
	EQUAL(MPI_Send(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK);
	EQUAL(MPI_Send(&value, 1, MPI_INT, peer, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
	EQUAL(MPI_Send(&value, -1, MPI_INT, peer, 0, WORLD), MPI_ERR_COUNT);
	EQUAL(MPI_Send(NULL, 1, MPI_INT, peer, 0, WORLD), MPI_ERR_BUFFER);
	EQUAL(MPI_Isend(&value, 1, MPI_INT, peer, 0, WORLD, NULL), MPI_ERR_ARG);
	EQUAL(MPI_Irecv(&value, 1, MPI_INT, peer, -7, WORLD, requests), MPI_ERR_TAG);
	EQUAL(MPI_Sendrecv(&value, 1, MPI_INT, peer, 0, requests, 1, MPI_INT, 5, 0, WORLD, IGNORE), MPI_ERR_RANK);
	MPI_Isend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, requests);
	CHECK(made_by_front(stale = requests[1] = requests[0]));
	CHECK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE) != MPI_SUCCESS);
	EQUAL(MPI_Wait(&stale, IGNORE), MPI_ERR_REQUEST);
	MPI_Send_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, requests);
	MPI_Start(requests);
	EQUAL(MPI_Start(requests), MPI_ERR_REQUEST);
	MPI_Request_free(requests);
	MPI_Barrier(WORLD);
	MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &value, IGNORE);
	CHECK(!value);
}

// Programs rely on this, though the standard promises it only for a receive that names the source.
CASE(wildcard_receive_gets_the_message_that_was_probed, 3) {
	enum { EACH = 300 };
	MPI_Type_dup(MPI_BYTE, &engine_byte);
	for (int i = 0; i < EACH; i++) {
		MPI_Status probed, got;
		for (int sender = 1; rank == 0 && sender < size; sender++) {
			MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &probed);
			usleep(i % 4 == 0 ? 50 : 0);
			MPI_Recv(NULL, 0, i % 3 == 0 ? engine_byte : MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &got);
			EQUAL(got.MPI_SOURCE, probed.MPI_SOURCE);
		}
		for (int sender = 1; rank == 0 && sender < size; sender++) {
			MPI_Send(NULL, 0, MPI_BYTE, size - sender, 0, WORLD);
		}
		if (rank != 0) {
			MPI_Sendrecv(NULL, 0, MPI_BYTE, 0, i, NULL, 0, MPI_BYTE, 0, 0, WORLD, IGNORE);
		}
		usleep(rank == 0 && i % 2 ? 100 : 0);
	}
}

// Nor may a later call, which receives from another source or sends to the rank itself, put its message first.
CASE(pending_wildcard_receive_gets_the_message_that_was_probed, 3) {
	for (int i = 0; i < 200; i++) {
		MPI_Request request;
		MPI_Status probed, got;
		if (rank != 0) {
			MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, IGNORE);
			MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD);
			MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD);
			continue;
		}
		MPI_Irecv(NULL, 0, MPI_INT, 1, 9, WORLD, &request); // The front defers a receive only if one was pending lately.
		MPI_Cancel(&request);
		MPI_Wait(&request, IGNORE);
		MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
		MPI_Send(NULL, 0, MPI_INT, 2, 0, WORLD);
		usleep(200);
		MPI_Probe(MPI_ANY_SOURCE, 1, WORLD, &probed);
		MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &request);
		if (i % 2 == 0) {
			MPI_Recv(NULL, 0, MPI_INT, 3 - probed.MPI_SOURCE, 1, WORLD, IGNORE);
		} else {
			MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD);
		}
		MPI_Wait(&request, &got);
		EQUAL(got.MPI_SOURCE, probed.MPI_SOURCE);
		for (int left = i % 2 == 0 ? 2 : 4; left > 0; left--) {
			MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, IGNORE);
		}
	}
}
