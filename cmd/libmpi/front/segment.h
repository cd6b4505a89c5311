// The C form of the methods of internal/coll's segment, which are the reference. All need the rank's lock.
#pragma once

#include "deferred.h"

// A member is one rank's view of a segment, during one collective.
struct member {
	const struct fast_shared_segment *segment;
	int me, size;
	uint64_t number;
	unsigned index; // of the collective's slot
};

#define EACH_OF(i, set) for (uint32_t rest = (set), i; rest != 0 && (i = (uint32_t)__builtin_ctz(rest), true); rest &= rest - 1)

FAST struct fast_slot *slot_of(const struct member *m, int member) { return &m->segment->parts[member].slots[m->index]; }

FAST void flip(uint64_t *word, unsigned index) { __atomic_store_n(word, *word ^ (uint64_t)1 << index, __ATOMIC_RELEASE); }

FAST void refresh(const struct member *m) {
	const struct fast_shared_segment *s = m->segment;
	struct fast_space *space = s->space;
	space->busy_slots = 0, space->busy_chunks = 0;
	for (int reader = 0; reader < m->size; reader++) {
		uint64_t posted = s->parts[m->me].posted[reader];
		if (posted != s->last_read[reader]) {
			s->last_read[reader] = __atomic_load_n(&s->parts[reader].read[m->me], __ATOMIC_ACQUIRE);
			space->busy_slots |= (uint32_t)(posted ^ s->last_read[reader]);
		}
	}
	EACH_OF(busy, space->busy_slots) {
		space->busy_chunks |= space->chunks_of[busy];
	}
}

// reserve returns room for the payload of this rank's slot, or null.
FAST uint8_t *reserve(const struct member *m, uint32_t size) {
	struct fast_space *space = m->segment->space;
	struct fast_slot *slot = slot_of(m, m->me);
	int64_t count = size > sizeof slot->payload ? ((size - 1) >> space->chunk_shift) + 1 : 0;
	if (space->next_chunk + count > FAST_CHUNK_COUNT) {
		space->next_chunk = 0;
	}
	uint64_t chunks = count != 0 ? (((uint64_t)1 << count) - 1) << space->next_chunk : 0;
	if (space->busy_slots >> m->index & 1 || space->busy_chunks & chunks) {
		refresh(m);
		if (space->busy_slots >> m->index & 1 || space->busy_chunks & chunks) {
			return NULL;
		}
	}
	space->busy_slots |= 1u << m->index, space->busy_chunks |= chunks, space->chunks_of[m->index] = chunks;
	slot->start = count != 0 ? (uint64_t)space->next_chunk << space->chunk_shift : FAST_IN_SLOT;
	space->next_chunk += count;
	return count != 0 ? m->segment->parts[m->me].area + slot->start : slot->payload;
}

// publish makes a post of the payload that has been written.
FAST void publish(const struct member *m, uint64_t label, uint32_t readers) {
	struct fast_slot *slot = slot_of(m, m->me);
	slot->label = label;
	__atomic_store_n(&slot->flag, 0, __ATOMIC_RELEASE);
	EACH_OF(reader, readers) {
		flip(&m->segment->parts[m->me].posted[reader], m->index);
	}
	__atomic_store_n(&slot->flag, m->number << FAST_MOST_MEMBERS | readers, __ATOMIC_RELEASE);
	*m->segment->unannounced = true, m->segment->space->posted_inline = m->number;
}

// announce reports false if the engine must wake a reader. See steps (b) and (c) of await.go.
FAST bool announce(const struct member *m) {
	if (*m->segment->unannounced) {
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
		*m->segment->unannounced = __atomic_load_n(m->segment->sleepers, __ATOMIC_RELAXED) != 0;
	}
	return !*m->segment->unannounced;
}

FAST bool has_posted(const struct member *m, int writer) {
	uint64_t flag = __atomic_load_n(&slot_of(m, writer)->flag, __ATOMIC_ACQUIRE);
	return flag >> FAST_MOST_MEMBERS == m->number && flag >> m->me & 1;
}

FAST const uint8_t *payload_of(const struct member *m, int writer) {
	const struct fast_slot *slot = slot_of(m, writer);
	return slot->start == FAST_IN_SLOT ? slot->payload : m->segment->parts[writer].area + slot->start;
}
