// The fast calls, which rows marked quick try before they enter the engine. Each reports whether it has made the call,
// with success. Otherwise the engine makes it, and reports any error. Handles are those of the standard ABI.
#pragma once

#include "deferred.h"

// put_status leaves MPI_ERROR alone. status.go has the layout.
FAST void put_status(MPI_Status *status, int source, int tag, int32_t bytes) {
	if (real(status)) {
		status->MPI_SOURCE = source, status->MPI_TAG = tag;
		status->MPI_internal[0] = bytes, status->MPI_internal[1] = status->MPI_internal[2] = 0;
	}
}

// end_idle ends a call that has found nothing, and gives way to the ranks that share its core.
FAST bool end_idle(struct fast_call *call) {
	call->rank->polls++;
	fast_unlock(call, true);
	if (call->rank->oversubscribed) {
		sched_yield();
	}
	return true;
}

FAST bool fast_send(const void *buffer, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm) {
	struct fast_call call;
	struct muster_request s;
	return describe(&s, false, buffer, count, type, dest, tag, comm) && fast_lock(&call, open_front()) &&
		fast_unlock(&call, start_request(&call, &s));
}

// await_routed is the rest of a blocking receive, which leaves no trace unless it completes.
FAST bool await_routed(struct fast_call *call, struct muster_request *r, MPI_Status *status) {
	if (r->peer == MPI_PROC_NULL) {
		put_status(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
		return true;
	}
	defer(call->front, r);
	while (r->state == MUSTER_DEFERRED) {
		if (!deliver_next(call, r->link, true)) {
			struct muster_request **place = &call->front->deferred;
			while (*place != r) {
				place = &(*place)->next;
			}
			unlink_deferred(call->front, place);
			if (!give_way(call, r->link) || route(call, r) == NULL) {
				return false;
			}
			defer(call->front, r);
		}
	}
	put_status(status, r->status_source, r->status_tag, r->status_bytes);
	return true;
}

FAST bool fast_recv(void *buffer, MPI_Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status) {
	struct fast_call call;
	struct muster_request r;
	return describe(&r, true, buffer, count, type, source, tag, comm) && fast_lock(&call, open_front()) &&
		fast_unlock(&call, route(&call, &r) != NULL && await_routed(&call, &r, status));
}

// fast_sendrecv sets *dest to MPI_PROC_NULL once it has sent, which leaves only the receive to the engine.
FAST bool fast_sendrecv(const void *out, MPI_Count out_count, MPI_Datatype out_type, int *dest, int out_tag,
	void *in, MPI_Count in_count, MPI_Datatype in_type, int source, int in_tag, MPI_Comm comm, MPI_Status *status) {
	struct fast_call call;
	struct muster_request s, r;
	if (!describe(&s, false, out, out_count, out_type, *dest, out_tag, comm) || !describe(&r, true, in, in_count, in_type, source, in_tag, comm) ||
		(s.buffer < r.buffer + r.size && r.buffer < s.buffer + s.size) || !fast_lock(&call, open_front())) {
		return false;
	}
	if (route(&call, &r) == NULL || !start_request(&call, &s)) {
		return fast_unlock(&call, false);
	}
	*dest = MPI_PROC_NULL;
	return fast_unlock(&call, await_routed(&call, &r, status));
}

// fast_start_new is MPI_Isend and MPI_Irecv. The name is the call's, for its errors.
FAST bool fast_start_new(const char *name, bool receives, const void *buffer, MPI_Count count, MPI_Datatype type, int peer, int tag,
	MPI_Comm comm, MPI_Request *request) {
	struct fast_call call;
	if (!real(request) || !fast_lock(&call, open_front())) {
		return false;
	}
	struct muster_request *r = new_request(call.front);
	if (r == NULL || !describe(r, receives, buffer, count, type, peer, tag, comm) || !start_request(&call, r)) {
		return fast_unlock(&call, false);
	}
	r->name = W(name), r->name_length = (int16_t)strlen(name);
	*request = (MPI_Request)W(r->handle);
	return fast_unlock(&call, true);
}

// fast_startall returns how many of the leading requests it has started.
FAST int fast_startall(int count, const MPI_Request requests[]) {
	struct fast_call call;
	int n = 0;
	if (!real(requests) || !fast_lock(&call, open_front())) {
		return 0;
	}
	for (; n < count; n++) {
		struct muster_request *r = find_request(call.front, requests[n]);
		if (r == NULL || r->state != MUSTER_INACTIVE || !start_request(&call, r)) {
			break;
		}
	}
	fast_unlock(&call, true);
	return n;
}

// retire reports on a request that is not deferred, and frees it, or makes it inactive if it is persistent. Only an empty
// status, or one of a list as in MPI_Waitall, gets its MPI_ERROR.
FAST void retire(struct muster_request *r, MPI_Request *handle, MPI_Status *status, bool list) {
	bool empty = r == NULL || r->state == MUSTER_INACTIVE;
	if ((empty || list) && real(status)) {
		status->MPI_ERROR = MPI_SUCCESS;
	}
	if (empty) {
		put_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
		return;
	}
	put_status(status, r->status_source, r->status_tag, r->status_bytes);
	if (!r->persistent) {
		*handle = MPI_REQUEST_NULL;
	}
	set_request_state(r, r->persistent ? MUSTER_INACTIVE : MUSTER_UNUSED);
}

// state_of takes a null request for an inactive one, and one that the front does not know for the engine's.
FAST int32_t state_of(struct muster_front *front, MPI_Request handle) {
	const struct muster_request *r = find_request(front, handle);
	return r != NULL ? request_state(r) : handle == MPI_REQUEST_NULL ? MUSTER_INACTIVE : MUSTER_IN_ENGINE;
}

// fast_complete_all waits for all requests if done is null, and otherwise tests them.
FAST bool fast_complete_all(int count, MPI_Request requests[], int *done, MPI_Status statuses[], bool list) {
	struct muster_front *front = open_front();
	struct fast_call call;
	if (front == NULL || count < 0 || !real(requests)) {
		return false;
	}
	int first = count; // deferred
	for (int i = count - 1; i >= 0; i--) {
		int32_t state = state_of(front, requests[i]);
		if (state == MUSTER_IN_ENGINE) {
			return false;
		}
		first = state == MUSTER_DEFERRED ? i : first;
	}
	if (first < count) {
		if (!fast_lock(&call, front)) {
			return false;
		}
		for (int i = first; i < count;) {
			const struct muster_request *r = find_request(front, requests[i]);
			if (r != NULL ? r->state != MUSTER_DEFERRED : requests[i] == MPI_REQUEST_NULL) {
				i++;
			} else if (r != NULL && done != NULL && rank_idle(call.rank)) {
				*done = false;
				return end_idle(&call);
			} else if (r == NULL || !(done != NULL ? deliver_next(&call, NULL, false) : deliver_next(&call, r->link, true) || give_way(&call, r->link))) {
				return fast_unlock(&call, false);
			}
		}
		fast_unlock(&call, true);
	}
	for (int i = 0; i < count; i++) {
		struct muster_request *r = find_request(front, requests[i]);
		if (r == NULL && requests[i] != MPI_REQUEST_NULL) {
			return false; // It was given twice.
		}
		retire(r, &requests[i], real(statuses) ? &statuses[i] : NULL, list);
	}
	if (done != NULL) {
		*done = true;
	}
	return true;
}

// fast_complete_some reports on at most some of the requests, and gives their number, which is zero only if it does not wait.
FAST bool fast_complete_some(int count, MPI_Request requests[], bool waits, int most, int *found, int indices[], MPI_Status statuses[]) {
	struct fast_call call;
	if (!real(requests) || !real(found) || !real(indices) || !fast_lock(&call, open_front())) {
		return false;
	}
	for (int first = -1; first < 0;) {
		while (call.front->deferred != NULL && deliver_next(&call, NULL, false)) {
		}
		bool active = false;
		for (int i = count - 1; i >= 0; i--) {
			int32_t state = state_of(call.front, requests[i]);
			if (state == MUSTER_IN_ENGINE) {
				return fast_unlock(&call, false);
			}
			first = state > MUSTER_DEFERRED ? i : first, active |= state == MUSTER_DEFERRED;
		}
		if (first >= 0) {
			*found = 0;
			for (int i = first; i < count && *found < most; i++) {
				if (state_of(call.front, requests[i]) > MUSTER_DEFERRED) {
					retire(find_request(call.front, requests[i]), &requests[i], real(statuses) ? &statuses[*found] : NULL, most > 1);
					indices[(*found)++] = i;
				}
			}
		} else if (active && !waits && rank_idle(call.rank)) {
			*found = 0;
			return end_idle(&call);
		} else if (!active || !waits || !(deliver_next(&call, NULL, true) || give_way(&call, NULL))) {
			return fast_unlock(&call, false);
		}
	}
	return fast_unlock(&call, true);
}

// fast_probe waits if found is null. The message stays in its ring, and is the next that anybody takes from any source.
// A matched probe, which has a handle to set, is made here only if it finds nothing.
FAST bool fast_probe(int source, int tag, MPI_Comm comm, int *found, MPI_Message *matched, MPI_Status *status) {
	struct fast_call call;
	struct muster_request r;
	r.receives = true, r.peer = source, r.tag = tag, r.comm = W(comm);
	if (source == MPI_PROC_NULL || !fast_lock(&call, open_front())) {
		return false;
	}
	const struct fast_cell *cell = NULL;
	while (route(&call, &r) != NULL && call.rank->unexpected == 0) {
		if (found != NULL && rank_idle(call.rank)) {
			*found = false;
			if (matched != NULL) {
				*matched = MPI_MESSAGE_NULL;
			}
			return end_idle(&call);
		}
		cell = call.front->deferred == NULL && matched == NULL ? next_message(&call, &r.link, found == NULL) : NULL;
		if (cell != NULL || found != NULL || !give_way(&call, NULL)) {
			break;
		}
	}
	if (cell == NULL || cell->kind != FAST_EAGER || !accepts(&r, &cell->header)) {
		return fast_unlock(&call, false);
	}
	call.front->probed = r.link;
	put_status(status, cell->header.source, cell->header.tag, cell->size);
	if (found != NULL) {
		*found = true;
	}
	return fast_unlock(&call, true);
}

#define SUCCEED_IF(made) \
	if (made) return MPI_SUCCESS
#define CALL_NAME (__func__ + 1) // without the P of PMPI_

#define QUICK_Send(...) SUCCEED_IF(fast_send(__VA_ARGS__))
#define QUICK_Recv(...) SUCCEED_IF(fast_recv(__VA_ARGS__))
#define QUICK_Sendrecv(out, count, type, dest, ...) SUCCEED_IF(fast_sendrecv(out, count, type, &dest, __VA_ARGS__))
#define QUICK_Isend(...) SUCCEED_IF(fast_start_new(CALL_NAME, false, __VA_ARGS__))
#define QUICK_Irecv(...) SUCCEED_IF(fast_start_new(CALL_NAME, true, __VA_ARGS__))
#define QUICK_Start(request) SUCCEED_IF(fast_startall(1, request) == 1)
#define QUICK_Startall(count, requests) \
	int begun = fast_startall(count, requests); \
	SUCCEED_IF(begun > 0 && begun == count); \
	count -= begun, requests += begun
#define QUICK_Wait(request, status) SUCCEED_IF(fast_complete_all(1, request, NULL, status, false))
#define QUICK_Test(request, done, status) SUCCEED_IF(real(done) && fast_complete_all(1, request, done, status, false))
#define QUICK_Waitall(count, requests, statuses) SUCCEED_IF(fast_complete_all(count, requests, NULL, statuses, true))
#define QUICK_Testall(count, requests, done, statuses) SUCCEED_IF(real(done) && fast_complete_all(count, requests, done, statuses, true))
#define QUICK_Waitany(count, requests, index, status) SUCCEED_IF(fast_complete_some(count, requests, true, 1, &(int){0}, index, status))
#define QUICK_Testany(count, requests, index, done, status) \
	if (fast_complete_some(count, requests, false, 1, done, index, status)) return *index = *done ? *index : MPI_UNDEFINED, MPI_SUCCESS
#define QUICK_Waitsome(count, requests, ...) SUCCEED_IF(fast_complete_some(count, requests, true, INT32_MAX, __VA_ARGS__))
#define QUICK_Testsome(count, requests, ...) SUCCEED_IF(fast_complete_some(count, requests, false, INT32_MAX, __VA_ARGS__))
#define QUICK_Probe(source, tag, comm, status) SUCCEED_IF(fast_probe(source, tag, comm, NULL, NULL, status))
#define QUICK_Iprobe(source, tag, comm, found, status) SUCCEED_IF(real(found) && fast_probe(source, tag, comm, found, NULL, status))
#define QUICK_Improbe(source, tag, comm, found, message, status) \
	SUCCEED_IF(real(found) && real(message) && fast_probe(source, tag, comm, found, message, status))
