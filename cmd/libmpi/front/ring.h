// The C form of the methods of internal/fastpath, which explains the rings and their memory ordering. All need the lock.
#pragma once

#include <stdbool.h>
#include <string.h>

#include "../engine/gen_fastpath.h"

#define LOAD(word) __atomic_load_n(word, __ATOMIC_SEQ_CST)

static inline int64_t credit_cost(uint32_t size) {
	return FAST_UNEXPECTED_COST + (size <= FAST_SMALLEST ? FAST_SMALLEST : (int64_t)1 << (32 - __builtin_clz(size - 1)));
}

void muster_copy_long(void *to, const void *from, size_t size) __attribute__((visibility("hidden")));

static inline void copy_payload(void *to, const void *from, uint32_t size) {
	if (size == 8) {
		memmove(to, from, 8); // The commonest size is not worth a call.
	} else if (size >= 2 << 10) {
		muster_copy_long(to, from, size);
	} else if (size != 0) {
		memmove(to, from, size);
	}
}

static inline void will_write(const uint8_t *memory, uint32_t size) {
	for (uint32_t at = 0; at < size; at += FAST_LINE_SIZE) {
#ifdef __x86_64__
		__asm__("prefetchw %0" : : "m"(memory[at]));
#endif
	}
	(void)memory;
}

static inline struct fast_cell *ring_cell(const struct fast_ring *ring, uint32_t ahead) {
	return &ring->control->cells[(ring->next.cells + ahead) % FAST_CELL_COUNT];
}

// ring_place returns where the next bulk payload lies, and gives the bulk position after it.
static inline uint8_t *ring_place(const struct fast_ring *ring, uint32_t size, uint32_t *after) {
	uint32_t padded = (size + FAST_LINE_SIZE - 1) & -FAST_LINE_SIZE, start = ring->next.bulk & (ring->bulk_size - 1);
	bool wraps = start + padded > ring->bulk_size;
	*after = ring->next.bulk + padded + (wraps ? ring->bulk_size - start : 0);
	return (uint8_t *)(ring->control + 1) + (wraps ? 0 : start);
}

static inline struct fast_cell *ring_peek(const struct fast_link *link) {
	struct fast_cell *cell = ring_cell(&link->in.ring, 0);
	return LOAD(&cell->seq) == link->in.ring.next.cells + 1 ? cell : NULL;
}

static inline bool link_wakes(struct fast_link *link, uint32_t *asleep) {
	if (LOAD(asleep) == 0 || __atomic_exchange_n(asleep, 0, __ATOMIC_SEQ_CST) == 0) {
		return false;
	}
	link->must_wake = 1;
	return true;
}

// writer_has_room reports whether a frame fits that ends at a bulk position.
static inline bool writer_has_room(struct fast_writer *w, uint32_t after) {
	for (bool fresh = false; w->ring.next.cells - w->read.cells == FAST_CELL_COUNT || after - w->read.bulk > w->ring.bulk_size; fresh = true) {
		if (fresh) {
			return false;
		}
		uint64_t read = LOAD(&w->ring.control->read);
		w->read = (struct fast_position){(uint32_t)read, (uint32_t)(read >> 32)};
	}
	return true;
}

// writer_commit publishes the next cell, whose payload is in place.
static inline void writer_commit(struct fast_writer *w, uint8_t kind, struct fast_header header, uint32_t size, uint32_t after) {
	struct fast_cell *cell = ring_cell(&w->ring, 0);
	cell->size = (uint16_t)size, cell->kind = kind, cell->header = header;
	w->ring.next.cells++, w->ring.next.bulk = after;
#ifdef __x86_64__
	__atomic_store_n(&cell->seq, w->ring.next.cells, __ATOMIC_RELEASE);
	__atomic_exchange_n(&w->fence, 0, __ATOMIC_SEQ_CST);
#else
	__atomic_store_n(&cell->seq, w->ring.next.cells, __ATOMIC_SEQ_CST);
#endif
}

// link_send reports whether the ring had room. It sets *due if the engine must settle the link.
static inline bool link_send(struct fast_link *link, struct fast_header header, const void *data, uint32_t size, struct fast_link **due) {
	struct fast_writer *w = &link->out;
	uint32_t after = w->ring.next.bulk;
	uint8_t *space = size <= FAST_INLINE_SIZE ? ring_cell(&w->ring, 0)->payload : ring_place(&w->ring, size, &after);
	if (!writer_has_room(w, after)) {
		return false;
	}
	copy_payload(space, data, size);
	writer_commit(w, FAST_EAGER, header, size, after);
	link->credit -= credit_cost(size), link->sent++;
	if (size > FAST_INLINE_SIZE) {
		will_write(ring_place(&w->ring, size, &after), size);
	}
	will_write((uint8_t *)ring_cell(&w->ring, 2), 1);
	if (link_wakes(link, w->reader_asleep)) {
		*due = link;
	}
	return true;
}

// link_can_finish reports whether a synchronous message can be answered now, and not ahead of other control frames.
static inline bool link_can_finish(const struct fast_rank *rank, struct fast_link *link) {
	return !(link->slow & FAST_SLOW_SEND) && !(rank->work & FAST_WORK_MATCHER) && writer_has_room(&link->out, link->out.ring.next.bulk);
}

// link_finish answers the synchronous message that has this payload, and reports whether the engine must settle.
static inline bool link_finish(struct fast_link *link, const uint8_t *payload) {
	struct fast_writer *w = &link->out;
	struct fast_header header = {0};
	memcpy(&header.context, payload, FAST_ID_SIZE);
	writer_commit(w, FAST_FINISH, header, 0, w->ring.next.bulk);
	link->controls_sent++;
	will_write((uint8_t *)ring_cell(&w->ring, 2), 1);
	return link_wakes(link, w->reader_asleep);
}

static inline uint32_t message_size(const struct fast_cell *cell) { return cell->size - (cell->kind == FAST_SYNCHRONOUS ? FAST_ID_SIZE : 0); }

// link_receive takes the message in the cell that ring_peek has returned, and reports whether the engine must settle.
// A synchronous one needs link_can_finish.
static inline bool link_receive(const struct fast_rank *rank, struct fast_link *link, const struct fast_cell *cell, void *to) {
	struct fast_reader *r = &link->in;
	uint32_t size = message_size(cell);
	const uint8_t *payload = cell->size <= FAST_INLINE_SIZE ? cell->payload : ring_place(&r->ring, cell->size, &r->ring.next.bulk);
	bool wakes = cell->kind == FAST_SYNCHRONOUS && link_finish(link, payload);
	copy_payload(to, payload + (cell->size - size), size);
	r->ring.next.cells++, link->received++, link->owed += credit_cost(size);
	struct fast_position next = r->ring.next;
	if (next.cells - r->published.cells >= FAST_CELL_COUNT / 8 || next.bulk - r->published.bulk >= r->ring.bulk_size / 8) {
		r->published = next;
		__atomic_store_n(&r->ring.control->read, (uint64_t)next.bulk << 32 | next.cells, __ATOMIC_SEQ_CST);
		if (link_wakes(link, &r->ring.control->writer_asleep)) {
			return true;
		}
	}
	return wakes || link->owed >= rank->credit_batch;
}

// rank_ready_link returns a link whose ring has a frame, or null. The links take turns: *last is the one found before.
static inline struct fast_link *rank_ready_link(const struct fast_rank *rank, uint32_t *last) {
	for (uint32_t i = *last, left = rank->rings; left > 0; left--) {
		i = i + 1 < rank->rings ? i + 1 : 0;
		if (ring_peek(rank->inbound[i]) != NULL) {
			return rank->inbound[*last = i];
		}
	}
	return NULL;
}

// rank_idle_beside_rings reports whether a poll would find nothing, unless a ring has a frame.
static inline bool rank_idle_beside_rings(const struct fast_rank *rank) {
	return rank->work == 0 && (rank->queue_flag == NULL || LOAD(rank->queue_flag) != rank->queue_seq);
}

static inline bool rank_idle(const struct fast_rank *rank) { return rank_idle_beside_rings(rank) && rank_ready_link(rank, &(uint32_t){0}) == NULL; }
