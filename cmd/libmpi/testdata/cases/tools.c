#include "case.h"

static void start_tools(void) {
	int provided;
	EQUAL(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided), MPI_SUCCESS);
	EQUAL(provided, MPI_THREAD_MULTIPLE);
}

static MPI_T_cvar_handle setting(const char *name, MPI_Datatype want) {
	int index, count;
	MPI_Datatype type;
	MPI_T_cvar_handle handle;
	EQUAL(MPI_T_cvar_get_index(name, &index), MPI_SUCCESS);
	MPI_T_cvar_get_info(index, NULL, NULL, NULL, &type, NULL, NULL, NULL, NULL, NULL);
	CHECK(type == want);
	EQUAL(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count), MPI_SUCCESS);
	return handle;
}

static MPI_T_pvar_session session;

static MPI_T_pvar_handle variable(const char *name, int class, void *object, int elements) {
	int index, count;
	MPI_T_pvar_handle handle;
	EQUAL(MPI_T_pvar_get_index(name, class, &index), MPI_SUCCESS);
	EQUAL(MPI_T_pvar_handle_alloc(session, index, object, &handle, &count), MPI_SUCCESS);
	EQUAL(count, elements);
	return handle;
}

static unsigned long long value_of(MPI_T_pvar_handle handle) {
	unsigned long long value = 0;
	EQUAL(MPI_T_pvar_read(session, handle, &value), MPI_SUCCESS);
	return value;
}

static void swap(int bytes, int tag) {
	static char out[1000], in[1000];
	MPI_Sendrecv(out, bytes, MPI_BYTE, size - 1 - rank, tag, in, 1000, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE);
}

PROGRAM(tools_are_initialized_by_count_and_return_their_errors, 1) {
	int n, length = 5;
	char name[8];
	EQUAL(MPI_T_cvar_get_num(&n), MPI_T_ERR_NOT_INITIALIZED);
	EQUAL(MPI_T_init_thread(-5, &n), MPI_T_ERR_INVALID);
	start_tools();
	start_tools();
	MPI_T_finalize();
	EQUAL(MPI_T_cvar_get_num(NULL), MPI_T_ERR_INVALID);
	EQUAL(MPI_T_cvar_get_index("MUSTER_NOTHING", &n), MPI_T_ERR_INVALID_NAME);
	EQUAL(MPI_T_pvar_get_index("calls", MPI_T_PVAR_CLASS_TIMER, &n), MPI_T_ERR_INVALID_NAME);
	EQUAL(MPI_T_category_get_num_events(-1, &n), MPI_T_ERR_INVALID_INDEX);
	EQUAL(MPI_T_cvar_read(MPI_T_CVAR_HANDLE_NULL, &n), MPI_T_ERR_INVALID_HANDLE);
	EQUAL(MPI_T_pvar_start(MPI_T_PVAR_SESSION_NULL, MPI_T_PVAR_ALL_HANDLES), MPI_T_ERR_INVALID_SESSION);
	MPI_T_category_get_info(0, name, &length, NULL, NULL, NULL, NULL, NULL);
	CHECK(strcmp(name, "must") == 0 && length == 5);
	MPI_T_category_get_info(0, NULL, &length, NULL, NULL, NULL, NULL, NULL);
	EQUAL(length, sizeof "muster");
	EQUAL(MPI_T_finalize(), MPI_SUCCESS);
	EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
}

PROGRAM(every_variable_and_event_is_in_one_category, 1) {
	int (*const count_of_kind[])(int *) = {MPI_T_cvar_get_num, MPI_T_pvar_get_num, MPI_T_event_get_num};
	int (*const members[])(int, int, int[]) = {MPI_T_category_get_cvars, MPI_T_category_get_pvars, MPI_T_category_get_events};
	int children[3], total;
	start_tools();
	MPI_T_category_get_categories(0, 3, children);
	for (int kind = 0; kind < 3; kind++) {
		int seen[100] = {0};
		for (int child = 0; child < 3; child++) {
			int counts[3], indices[100];
			MPI_T_category_get_info(children[child], NULL, NULL, NULL, NULL, &counts[0], &counts[1], NULL);
			MPI_T_category_get_num_events(children[child], &counts[2]);
			members[kind](children[child], 100, indices);
			for (int i = 0; i < counts[kind]; i++) {
				seen[indices[i]]++;
			}
		}
		count_of_kind[kind](&total);
		CHECK(total > 0);
		for (int i = 0; i < total; i++) {
			EQUAL(seen[i], 1);
		}
	}
}

PROGRAM(settings_are_written_before_init_and_read_ever_after, 1) {
	setenv("MUSTER_SPIN", "250us", 1);
	setenv("MUSTER_EAGER_LIMIT", "1K", 1);
	start_tools();
	MPI_T_cvar_handle limit = setting("MUSTER_EAGER_LIMIT", MPI_COUNT), spin = setting("MUSTER_SPIN", MPI_DOUBLE);
	MPI_T_cvar_handle bcast = setting("MUSTER_BCAST", MPI_CHAR);
	MPI_Count bytes;
	double seconds;
	char text[4096];
	int sent, length;
	MPI_T_cvar_read(limit, &bytes);
	EQUAL(bytes, 1024);
	EQUAL(MPI_T_cvar_write(limit, &(MPI_Count){8}), MPI_SUCCESS);
	EQUAL(MPI_T_cvar_write(bcast, "binomial"), MPI_SUCCESS);
	EQUAL(MPI_T_cvar_write(bcast, "psychic"), MPI_T_ERR_INVALID);
	MPI_Error_string(MPI_T_ERR_INVALID, text, &length);
	CHECK(strstr(text, "MUSTER_BCAST=\"psychic\": want one of"));

	start();
	MPI_Request request;
	MPI_Isend(text, 100, MPI_BYTE, 0, 0, WORLD, &request);
	MPI_Test(&request, &sent, IGNORE);
	EQUAL(sent, 0); // It is over the limit that was written.
	MPI_Recv(text + 100, 100, MPI_BYTE, 0, 0, WORLD, IGNORE);
	MPI_Wait(&request, IGNORE);
	EQUAL(MPI_T_cvar_write(spin, &(double){1}), MPI_T_ERR_CVAR_SET_NEVER);
	MPI_Finalize();

	setenv("MUSTER_SPIN", "1s", 1);
	MPI_T_cvar_read(spin, &seconds);
	MPI_T_cvar_read(bcast, text);
	CHECK(seconds == 250e-6 && strcmp(text, "binomial") == 0);
	MPI_T_cvar_handle stale = spin;
	MPI_T_cvar_handle_free(&spin);
	CHECK(spin == MPI_T_CVAR_HANDLE_NULL);
	EQUAL(MPI_T_cvar_read(stale, &seconds), MPI_T_ERR_INVALID_HANDLE);
}

CASE(counters_count_only_while_started, 2) {
	unsigned long long value, to[2];
	MPI_Comm world = WORLD;
	start_tools();
	MPI_T_pvar_session_create(&session);
	MPI_T_pvar_handle sent = variable("bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE, NULL, 1);
	MPI_T_pvar_handle received = variable("messages_received", MPI_T_PVAR_CLASS_COUNTER, NULL, 1);
	MPI_T_pvar_handle each = variable("bytes_sent_to", MPI_T_PVAR_CLASS_AGGREGATE, &world, 2);
	MPI_T_pvar_handle calls = variable("calls", MPI_T_PVAR_CLASS_COUNTER, NULL, 1);
	MPI_T_pvar_handle pending = variable("pending_receives", MPI_T_PVAR_CLASS_LEVEL, NULL, 1);
	swap(1, 0);
	MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
	swap(10, 0);
	MPI_T_pvar_stop(session, sent);
	swap(100, 0);
	EQUAL(value_of(sent), 10);
	EQUAL(value_of(calls), 2);
	MPI_T_pvar_read(session, each, to);
	CHECK(to[rank] == 0 && to[1 - rank] == 110);
	MPI_T_pvar_readreset(session, received, &value);
	EQUAL(value, 2);
	MPI_Barrier(WORLD);
	EQUAL(value_of(received), 1);
	MPI_T_pvar_write(session, sent, &(unsigned long long){5});
	MPI_T_pvar_start(session, sent);
	swap(2, 0);
	EQUAL(value_of(sent), 7);
	MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES);
	EQUAL(value_of(sent), 0);

	MPI_Request request;
	MPI_Irecv(NULL, 0, MPI_BYTE, 0, 9, WORLD, &request);
	EQUAL(value_of(pending), 1);
	MPI_Cancel(&request);
	MPI_Wait(&request, IGNORE);
	CHECK(value_of(pending) == 0 && value_of(received) == 0);
	EQUAL(MPI_T_pvar_stop(session, pending), MPI_T_ERR_PVAR_NO_STARTSTOP);
	EQUAL(MPI_T_pvar_reset(session, pending), MPI_T_ERR_PVAR_NO_WRITE);

	MPI_T_pvar_session other;
	MPI_T_pvar_session_create(&other);
	EQUAL(MPI_T_pvar_read(other, sent, &value), MPI_T_ERR_INVALID_HANDLE);
	MPI_T_pvar_handle_free(session, &sent);
	MPI_T_pvar_session_free(&session);
	CHECK(sent == MPI_T_PVAR_HANDLE_NULL && session == MPI_T_PVAR_SESSION_NULL);
}

PROGRAM(counters_outlast_init_and_finalize, 2) {
	double seconds;
	int state, index, length = 32;
	char name[32];
	MPI_T_enum states;
	start_tools();
	MPI_T_pvar_session_create(&session);
	MPI_T_pvar_handle sent = variable("bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE, NULL, 1);
	MPI_T_pvar_handle timer = variable("time_in_calls", MPI_T_PVAR_CLASS_TIMER, NULL, 1);
	MPI_T_pvar_handle phase = variable("phase", MPI_T_PVAR_CLASS_STATE, NULL, 1);
	double began = MPI_Wtime();
	MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
	start();
	swap(33, 0);
	MPI_Finalize();
	EQUAL(value_of(sent), 33);
	MPI_T_pvar_read(session, timer, &seconds);
	CHECK(seconds > 0 && seconds < MPI_Wtime() - began);
	MPI_T_pvar_read(session, phase, &state);
	MPI_T_pvar_get_index("phase", MPI_T_PVAR_CLASS_STATE, &index);
	MPI_T_pvar_get_info(index, NULL, NULL, NULL, NULL, NULL, &states, NULL, NULL, NULL, NULL, NULL, NULL);
	MPI_T_enum_get_item(states, state, &index, name, &length);
	CHECK(index == state && strcmp(name, "finalized") == 0);
}

struct message {
	int peer, tag;
	MPI_Count bytes;
	unsigned long long context;
};

struct log {
	struct message last;
	MPI_Count time, events, dropped, freed;
};

static void on_event(MPI_T_event_instance instance, MPI_T_event_registration r, MPI_T_cb_safety safety, void *data) {
	struct log *log = data;
	MPI_Count bytes;
	EQUAL(MPI_T_event_copy(instance, &log->last), MPI_SUCCESS);
	MPI_T_event_read(instance, 2, &bytes);
	EQUAL(bytes, log->last.bytes);
	MPI_T_event_get_timestamp(instance, &log->time);
	log->events++;
}

static void on_dropped(MPI_Count count, MPI_T_event_registration r, int source, MPI_T_cb_safety safety, void *data) {
	((struct log *)data)->dropped += count;
}

static void on_freed(MPI_T_event_registration r, MPI_T_cb_safety safety, void *data) { ((struct log *)data)->freed++; }

static MPI_T_event_registration listen_to(const char *name, MPI_T_cb_safety safety, struct log *log) {
	int index, elements = 3;
	MPI_Aint offsets[4] = {0};
	MPI_T_event_registration r;
	EQUAL(MPI_T_event_get_index(name, &index), MPI_SUCCESS);
	MPI_T_event_get_info(index, NULL, NULL, NULL, NULL, offsets, &elements, NULL, NULL, NULL, NULL, NULL);
	CHECK(elements == 4 && offsets[2] == 8 && offsets[3] == 0);
	MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &r);
	MPI_T_event_register_callback(r, safety, MPI_INFO_NULL, log, on_event);
	MPI_T_event_set_dropped_handler(r, on_dropped);
	return r;
}

CASE(events_describe_messages_until_their_registration_is_freed, 2) {
	struct log sent = {0}, received = {0};
	MPI_Count before, after;
	start_tools();
	MPI_T_event_registration r = listen_to("message_sent", MPI_T_CB_REQUIRE_NONE, &sent);
	listen_to("message_received", MPI_T_CB_REQUIRE_THREAD_SAFE, &received);
	MPI_T_source_get_timestamp(0, &before);
	swap(10 + rank, 20 + rank);
	MPI_T_source_get_timestamp(0, &after);
	CHECK(sent.events == 1 && sent.last.peer == 1 - rank && sent.last.tag == 20 + rank && sent.last.bytes == 10 + rank);
	CHECK(received.events == 1 && received.last.peer == 1 - rank && received.last.tag == 21 - rank);
	CHECK(before <= received.time && received.time <= after);
	MPI_T_event_handle_free(r, &sent, on_freed);
	swap(0, 0);
	CHECK(sent.freed == 1 && sent.events == 1 && received.events == 2);
	EQUAL(MPI_T_event_handle_free(r, &sent, on_freed), MPI_T_ERR_INVALID_HANDLE);
	MPI_T_finalize();
	swap(0, 0);
	EQUAL(received.events, 2);
}

PROGRAM(events_that_cannot_be_delivered_are_counted, 1) {
	enum { MANY = 20000 };
	static MPI_Request requests[MANY];
	struct log safe = {0}, unsafe = {0};
	int provided;
	MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
	start_tools();
	listen_to("message_sent", MPI_T_CB_REQUIRE_THREAD_SAFE, &safe);
	listen_to("message_sent", MPI_T_CB_REQUIRE_NONE, &unsafe);
	for (int i = 0; i < MANY; i++) {
		MPI_Send_init(NULL, 0, MPI_BYTE, 0, 0, WORLD, &requests[i]);
	}
	MPI_Startall(MANY, requests);
	CHECK(safe.events > 0 && safe.dropped > 0 && safe.events + safe.dropped == MANY);
	CHECK(unsafe.events == 0 && unsafe.dropped == MANY);
	MPI_T_finalize();
	for (int i = 0; i < MANY; i++) {
		MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, IGNORE);
	}
	MPI_Finalize();
}
