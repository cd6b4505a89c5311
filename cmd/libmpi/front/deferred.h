// What the fast calls are made of: the lock, the front's requests, and the receives that it has deferred.
//
// A deferred receive is newer than all that the matcher knows, because the engine posts them, in order, whenever it takes
// the lock. While the matcher's queues are empty, a ring's next message thus belongs to the oldest one that accepts it.
// The front takes a message only then. All else, such as a message that is unexpected or too long, stays in its ring.
#pragma once

#include <sched.h>

#include "quick.h"
#include "ring.h"

#define FAST static inline __attribute__((always_inline))

// A fast_call is a call that has the lock.
struct fast_call {
	struct muster_front *front;
	struct fast_rank *rank;
	struct fast_link *due; // The call can only stop once this is set.
	bool lost_lock;        // in give_way
	int yields;
};

// open_front returns null if this thread's calls must all enter the engine.
FAST struct muster_front *open_front(void) {
	struct muster_front *front = muster_thread.front;
	bool open = front != NULL && started() && __atomic_load_n(&front->rank, __ATOMIC_ACQUIRE) != NULL;
	return open && !(__atomic_load_n(&front->rank->slow, __ATOMIC_RELAXED) & (FAST_TRACED | FAST_SAMPLED)) ? front : NULL;
}

FAST bool try_lock(int32_t *lock) {
	int32_t seen = __atomic_load_n(lock, __ATOMIC_RELAXED);
	return (seen == FAST_FREE || seen == FAST_DEFERRED) &&
		__atomic_compare_exchange_n(lock, &seen, FAST_HELD_BY_FRONT, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
}

FAST bool fast_lock(struct fast_call *call, struct muster_front *front) {
	if (front == NULL) {
		return false;
	}
	*call = (struct fast_call){.front = front, .rank = front->rank};
	return try_lock(&call->rank->lock) || muster_contend(call->rank);
}

// fast_unlock returns result, for its caller to return.
FAST bool fast_unlock(struct fast_call *call, bool result) {
	if (call->lost_lock) {
		return result;
	}
	int32_t next = call->front->deferred != NULL || call->front->probed != NULL ? FAST_DEFERRED : FAST_FREE;
	if (__atomic_exchange_n(&call->rank->lock, next, __ATOMIC_SEQ_CST) == FAST_WANTED || call->due != NULL) {
		muster_settle(call->due);
	}
	return result;
}

FAST int32_t request_state(const struct muster_request *r) { return __atomic_load_n(&r->state, __ATOMIC_ACQUIRE); }

FAST void set_request_state(struct muster_request *r, int32_t state) { __atomic_store_n(&r->state, state, __ATOMIC_RELEASE); }

// find_request returns null unless the handle names a request that the engine has not taken over.
FAST struct muster_request *find_request(struct muster_front *front, MPI_Request handle) {
	size_t index = (W(handle) & ((1 << MUSTER_INDEX_BITS) - 1)) - MUSTER_CHUNK;
	struct muster_request *r = &front->requests[index % MUSTER_CHUNK];
	return index < MUSTER_CHUNK && r->handle == W(handle) && request_state(r) > MUSTER_IN_ENGINE ? r : NULL;
}

// new_request needs the lock. It returns a request that stays free until it is started, or null.
FAST struct muster_request *new_request(struct muster_front *front) {
	for (int tries = 0; tries < MUSTER_TRIES; tries++) {
		uint32_t index = front->next_request++ % MUSTER_FRONT_REQUESTS;
		struct muster_request *r = &front->requests[index];
		if (request_state(r) == MUSTER_UNUSED) {
			int32_t generation = r->handle >> MUSTER_INDEX_BITS;
			r->handle = (generation == MUSTER_LAST_GENERATION ? 1 : generation + 1) << MUSTER_INDEX_BITS | (MUSTER_CHUNK + index);
			return r;
		}
	}
	return NULL;
}

FAST bool real(const void *pointer) { return (uintptr_t)pointer >= MUSTER_FIRST_ADDRESS; }

// plain_size returns the bytes of a buffer, or -1 unless it is a predefined type without gaps at a real address.
FAST int32_t plain_size(const void *buffer, MPI_Count count, MPI_Datatype type) {
	const struct muster_layout *layout = &state()->layouts[(uintptr_t)type % MUSTER_CHUNK];
	uint64_t size = (uint64_t)count * (uint32_t)layout->size;
	bool plain = (uintptr_t)type < MUSTER_CHUNK && layout->size != 0 && layout->size == layout->extent;
	return plain && ((uint64_t)count | size) <= INT32_MAX && (real(buffer) || count == 0) ? (int32_t)size : -1;
}

// describe fills in the arguments of a send or receive, and reports whether the buffer is plain.
FAST bool describe(struct muster_request *r, bool receives, const void *buffer, MPI_Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
	r->receives = receives, r->buffer = W(buffer), r->peer = peer, r->tag = tag, r->comm = W(comm);
	r->size = plain_size(buffer, count, type);
	return r->size >= 0;
}

FAST const struct fast_comm *find_fast_comm(MPI_Comm handle) {
	const struct muster_comm *found = find_comm(handle);
	return found != NULL ? __atomic_load_n(&found->fast, __ATOMIC_ACQUIRE) : NULL;
}

// route checks the communicator, rank and tag, and finds the link, which is null for any source and the null process.
FAST const struct fast_comm *route(const struct fast_call *call, struct muster_request *r) {
	const struct fast_comm *comm = find_fast_comm((MPI_Comm)r->comm);
	if (comm == NULL || comm->epoch != call->rank->epoch || (r->tag < 0 && !(r->receives && r->tag == MPI_ANY_TAG))) {
		return NULL;
	}
	r->context = comm->context, r->link = NULL;
	if ((uint32_t)r->peer < (uint32_t)comm->size) {
		r->link = call->rank->links[comm->indexes[r->peer]];
		return r->link != NULL && !(r->link->slow & FAST_LOST) ? comm : NULL;
	}
	// A death may have to end a receive from any source.
	return r->peer == MPI_PROC_NULL || (r->receives && r->peer == MPI_ANY_SOURCE && !(call->rank->slow & FAST_ANY_LOST)) ? comm : NULL;
}

FAST void complete(struct muster_request *r, int source, int tag, int32_t bytes, int32_t state) {
	r->status_source = source, r->status_tag = tag, r->status_bytes = bytes;
	set_request_state(r, state);
}

FAST bool accepts(const struct muster_request *r, const struct fast_header *header) {
	return r->context == header->context && (r->peer == header->source || r->peer == MPI_ANY_SOURCE) &&
		(r->tag == header->tag || r->tag == MPI_ANY_TAG);
}

FAST bool matcher_is_empty(const struct fast_call *call) { return (call->rank->posted | call->rank->unexpected) == 0; }

FAST void defer(struct muster_front *front, struct muster_request *r) {
	*(front->deferred != NULL ? front->deferred_end : &front->deferred) = r;
	r->next = NULL, front->deferred_end = &r->next;
	set_request_state(r, MUSTER_DEFERRED);
}

FAST void unlink_deferred(struct muster_front *front, struct muster_request **place) {
	if ((*place = (*place)->next) == NULL) {
		front->deferred_end = place;
	}
}

// claim takes the deferred receive that a message belongs to off the list, unless the matcher must decide.
FAST struct muster_request *claim(struct muster_front *front, const struct fast_header *header, int32_t size) {
	enum { FARTHEST = 64 }; // The matcher has an index.
	struct muster_request **place = &front->deferred;
	for (int passed = 0; *place != NULL && !accepts(*place, header); place = &(*place)->next) {
		if (++passed == FARTHEST) {
			return NULL;
		}
	}
	struct muster_request *r = *place;
	if (r == NULL || r->size < size) {
		return NULL;
	}
	unlink_deferred(front, place);
	return r;
}

// next_message returns the cell of the next message, and sets *link to its link. That is the message that a probe has
// reported, or else one on *link, or if that is null on any link. It returns null if the engine must look. A call that
// waits polls for a few microseconds, if that holds nobody up.
FAST const struct fast_cell *next_message(const struct fast_call *call, struct fast_link **link, bool waits) {
	struct fast_rank *rank = call->rank;
	struct fast_link *from = call->front->probed != NULL ? call->front->probed : *link;
	if (call->due != NULL || !matcher_is_empty(call) || (from != NULL && from->slow & FAST_SLOW_RECEIVE)) {
		return NULL;
	}
	rank->polls += rank->pending == 0; // This does nothing for pending operations, so their ticks must go on.
	for (int looks = waits && !rank->oversubscribed && rank->pending == 0 ? 2000 : 1; looks > 0; looks--) {
		// The rings must not starve the other sources.
		*link = from != NULL ? from : rank_idle_beside_rings(rank) ? rank_ready_link(rank, &call->front->last_ring) : NULL;
		const struct fast_cell *cell = *link != NULL ? ring_peek(*link) : NULL;
		if (cell != NULL) {
			bool whole = cell->kind == FAST_EAGER || (cell->kind == FAST_SYNCHRONOUS && link_can_finish(rank, *link));
			return !((*link)->slow & FAST_SLOW_RECEIVE) && whole && cell->header.label == 0 ? cell : NULL;
		}
		if (from == NULL && (rank->rings == 0 || !rank_idle_beside_rings(rank))) {
			break;
		}
	}
	return NULL;
}

// yield_unlocked reports whether the call could yield its core, and has the lock again.
FAST bool yield_unlocked(struct fast_call *call) {
	enum { MOST_YIELDS = 16 }; // The engine also serves the other rings, and can sleep.
	if (call->rank->yields_left == 0 || ++call->yields > MOST_YIELDS) {
		return false;
	}
	call->rank->yields_left--;
	fast_unlock(call, true);
	sched_yield();
	call->lost_lock = !try_lock(&call->rank->lock);
	return !call->lost_lock;
}

// give_way lets the ranks that share the core run, if a call that waits for a link, or for any if that is null, has
// nothing else to do. It reports whether to look again. The engine may have posted the deferred receives meanwhile.
FAST bool give_way(struct fast_call *call, const struct fast_link *link) {
	struct fast_rank *rank = call->rank;
	return rank->yields_left != 0 && call->due == NULL && rank->pending == 0 && matcher_is_empty(call) &&
		(link != NULL && !(link->slow & FAST_SLOW_RECEIVE) ? rank_idle_beside_rings(rank) && ring_peek(link) == NULL : rank_idle(rank)) &&
		yield_unlocked(call);
}

// deliver_next gives one message to its deferred receive, and reports whether it could.
FAST bool deliver_next(struct fast_call *call, struct fast_link *link, bool waits) {
	const struct fast_cell *cell = next_message(call, &link, waits);
	struct muster_request *r = cell != NULL ? claim(call->front, &cell->header, (int32_t)message_size(cell)) : NULL;
	if (r == NULL) {
		return false;
	}
	int source = cell->header.source, tag = cell->header.tag, size = (int)message_size(cell);
	if (link_receive(call->rank, link, cell, (void *)r->buffer)) {
		call->due = link;
	}
	call->front->probed = NULL;
	complete(r, source, tag, size, MUSTER_DONE);
	return true;
}

// send_to_self copies a message into its deferred receive, if no earlier one is on its way.
FAST bool send_to_self(struct fast_call *call, struct muster_request *s, const struct fast_header *header) {
	bool first = matcher_is_empty(call) && s->link->sent == s->link->received && call->rank->work == 0 && call->front->probed == NULL;
	struct muster_request *r = first ? claim(call->front, header, s->size) : NULL;
	if (r == NULL) {
		return false;
	}
	copy_payload((void *)r->buffer, (const void *)s->buffer, (uint32_t)s->size);
	s->link->sent++, s->link->received++;
	complete(r, header->source, header->tag, s->size, MUSTER_DONE);
	complete(s, MPI_ANY_SOURCE, MPI_ANY_TAG, s->size, MUSTER_DONE);
	return true;
}

// start_routed starts a request that route has accepted, or changes nothing and reports false.
FAST bool start_routed(struct fast_call *call, struct muster_request *r, const struct fast_comm *comm) {
	if (r->peer == MPI_PROC_NULL) {
		complete(r, MPI_PROC_NULL, MPI_ANY_TAG, 0, MUSTER_DONE);
		return true;
	}
	if (r->receives) {
		// The engine's next tick posts it, if no call does.
		if (call->rank->unexpected != 0 || !call->rank->timer_set) {
			return false;
		}
		defer(call->front, r);
		return true;
	}
	struct fast_link *link = r->link;
	struct fast_header header = {.context = r->context, .source = comm->rank, .tag = r->tag};
	if (r->size > call->rank->eager_limit || call->due != NULL) {
		return false;
	}
	if (link->slow & FAST_SLOW_SEND) {
		return link->index == call->front->self && send_to_self(call, r, &header);
	}
	if (credit_cost((uint32_t)r->size) > link->credit || !link_send(link, header, (const void *)r->buffer, (uint32_t)r->size, &call->due)) {
		return false;
	}
	r->serial = link->sent;
	complete(r, MPI_ANY_SOURCE, MPI_ANY_TAG, r->size, MUSTER_SENT);
	return true;
}

FAST bool start_request(struct fast_call *call, struct muster_request *r) {
	const struct fast_comm *comm = route(call, r);
	return comm != NULL && start_routed(call, r, comm);
}
