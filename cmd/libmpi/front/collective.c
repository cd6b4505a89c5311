// Short collectives among the ranks of one host: the inline runs of internal/coll, which must post and combine alike.
// A run changes no buffer until it is sure to finish. If it gives up after its post, the engine goes on from there.

#include "collective.h"
#include "combine.h"
#include "segment.h"

enum { LARGEST_BLOCK = 1 << 10, LARGEST_OPERAND = 128 }; // Beyond these the engine's vector code is better.

struct extent {
	uint32_t start, size;
};

struct run {
	struct fast_call call;
	struct member m;
	const struct fast_comm *comm;
	uint64_t label;
	uint32_t readers, writers;
	bool sliced; // Each reader has a block of its own.
	const uint8_t *send;
	struct extent out[FAST_MOST_MEMBERS], in[FAST_MOST_MEMBERS]; // by member
	const uint8_t *from[FAST_MOST_MEMBERS];                      // by writer, once it has posted
};

FAST bool is_fit(const struct run *r) {
	return r->comm->epoch == r->call.rank->epoch && r->comm->segment != 0 && !(r->call.rank->slow & (FAST_ANY_LOST | FAST_NOTICED));
}

// begin takes the lock if it reports true. It leaves every other member as a reader and a writer.
FAST bool begin(struct run *r, int kind, const struct fast_comm *comm) {
	r->comm = comm;
	if (r->comm == NULL || __atomic_load_n(&r->comm->segment, __ATOMIC_RELAXED) == 0 || !fast_lock(&r->call, open_front())) {
		return false;
	}
	const struct fast_shared_segment *segment = (const struct fast_shared_segment *)r->comm->segment;
	if (!is_fit(r) || *segment->blocked) {
		return fast_unlock(&r->call, false);
	}
	uint64_t number = *segment->made + 1;
	r->m = (struct member){segment, r->comm->rank, r->comm->size, number, number % FAST_SLOTS_IN_TURN};
	r->label = (uint64_t)kind << FAST_KIND_SHIFT;
	r->readers = r->writers = ((1u << r->m.size) - 1) & ~(1u << r->m.me);
	return true;
}

// set_root makes the data flow only from the root, or only to it.
FAST bool set_root(struct run *r, int root, bool from_root) {
	if ((uint32_t)root >= (uint32_t)r->m.size) {
		return false;
	}
	r->label |= (uint64_t)root << FAST_ROOT_SHIFT;
	uint32_t peers = root == r->m.me ? r->readers : 1u << root;
	bool posts = from_root == (root == r->m.me);
	r->readers = posts ? peers : 0, r->writers = posts ? 0 : peers;
	return true;
}

FAST void set_blocks(struct run *r, const void *send, uint32_t size, bool sliced) {
	r->send = send, r->sliced = sliced, r->label |= size;
	for (int i = 0; i < r->m.size; i++) {
		r->in[i] = (struct extent){(uint32_t)i * size, size};
		r->out[i] = (struct extent){sliced ? (uint32_t)i * size : 0, size};
	}
}

FAST bool apart(const void *a, size_t a_size, const void *b, size_t b_size) {
	return (uintptr_t)a + a_size <= (uintptr_t)b || (uintptr_t)b + b_size <= (uintptr_t)a;
}

// post reports whether there was room. A sliced payload starts with the end of each member's block.
FAST bool post(struct run *r) {
	uint32_t table = r->sliced ? (uint32_t)r->m.size * sizeof(uint32_t) : 0, size = r->sliced ? table : r->out[r->m.me].size;
	EACH_OF(reader, r->sliced ? r->readers : 0) {
		size += r->out[reader].size;
	}
	uint8_t *room = reserve(&r->m, size);
	if (room == NULL) {
		return false;
	}
	if (!r->sliced) {
		copy_payload(room, r->send, size);
	}
	for (uint32_t i = 0, end = table; r->sliced && i < (uint32_t)r->m.size; i++) {
		if (i != (uint32_t)r->m.me) {
			copy_payload(room + end, r->send + r->out[i].start, r->out[i].size);
			end += r->out[i].size;
		}
		memcpy(room + i * sizeof end, &end, sizeof end);
	}
	publish(&r->m, r->label, r->readers);
	return true;
}

// yield_for_posts is give_way for a collective.
FAST bool yield_for_posts(struct run *r) {
	struct fast_rank *rank = r->call.rank;
	if (!rank->oversubscribed || rank->pending != 0 || !rank_idle(rank) || !announce(&r->m) || !yield_unlocked(&r->call)) {
		return false;
	}
	return is_fit(r) && !*r->m.segment->blocked && *r->m.segment->made + 1 == r->m.number;
}

FAST void spin_pause(void) {
#ifdef __x86_64__
	__builtin_ia32_pause(); // It also lets the writer keep the line from its first store to its last.
#endif
}

// exchange posts, and reports whether all writers have posted what this rank expects, within a few microseconds.
FAST bool exchange(struct run *r) {
	if (r->readers != 0 && !post(r)) {
		return false;
	}
	int looks = r->call.rank->oversubscribed ? 0 : 128;
	EACH_OF(writer, r->writers) {
		const struct fast_slot *slot = slot_of(&r->m, (int)writer);
		while (!has_posted(&r->m, (int)writer)) {
			if (LOAD(&slot->bypassed) >= r->m.number || (looks-- <= 0 && !yield_for_posts(r))) {
				return false;
			}
			spin_pause();
		}
		if (slot->label != r->label) {
			return false;
		}
		r->from[writer] = payload_of(&r->m, (int)writer);
		if (r->sliced) {
			const uint32_t *ends = (const uint32_t *)r->from[writer];
			uint32_t start = r->m.me > 0 ? ends[r->m.me - 1] : (uint32_t)r->m.size * sizeof *ends;
			if (ends[r->m.me] - start != r->in[writer].size) {
				return false;
			}
			r->from[writer] += start;
		}
	}
	return announce(&r->m);
}

FAST bool finish(struct run *r) {
	const struct fast_shared_segment *segment = r->m.segment;
	EACH_OF(writer, r->writers) {
		flip(&segment->parts[r->m.me].read[writer], r->m.index);
	}
	*segment->made = r->m.number, ++*segment->posts;
	return fast_unlock(&r->call, true);
}

// copy_all finishes a run that does not reduce.
FAST bool copy_all(struct run *r, uint8_t *recv, bool keeps_own) {
	EACH_OF(writer, r->writers) {
		copy_payload(recv + r->in[writer].start, r->from[writer], r->in[writer].size);
	}
	if (keeps_own) {
		copy_payload(recv + r->in[r->m.me].start, r->send + r->out[r->m.me].start, r->in[r->m.me].size);
	}
	return finish(r);
}

bool muster_fast_barrier(const struct fast_comm *comm) {
	struct run r;
	if (!begin(&r, FAST_BARRIER, comm)) {
		return false;
	}
	set_blocks(&r, &r, 0, false); // Any address will do but null.
	return exchange(&r) ? finish(&r) : fast_unlock(&r.call, false);
}

bool muster_fast_move(int kind, const void *send, int32_t send_size, void *recv, int32_t recv_size, int root, MPI_Comm comm) {
	struct run r;
	if (send_size > LARGEST_BLOCK || recv_size > LARGEST_BLOCK || !begin(&r, kind, find_fast_comm(comm))) {
		return false;
	}
	bool from_root = kind == FAST_BCAST || kind == FAST_SCATTER, sliced = kind == FAST_SCATTER || kind == FAST_ALLTOALL;
	bool valid = (!from_root && kind != FAST_GATHER) || set_root(&r, root, from_root);
	bool at_root = root == r.m.me;
	bool sends = !from_root || at_root, receives = kind == FAST_BCAST ? !at_root : kind != FAST_GATHER || at_root;
	int32_t size = sends ? send_size : recv_size;
	size_t all = (size_t)size * (size_t)r.m.size;
	bool fit = send_size == recv_size && apart(send, sliced ? all : (size_t)size, recv, from_root ? (size_t)size : all);
	if (!valid || size <= 0 || (sends && receives && !fit)) {
		return fast_unlock(&r.call, false);
	}
	set_blocks(&r, send, (uint32_t)size, sliced);
	if (from_root) {
		r.in[root].start = 0;
	}
	return exchange(&r) ? copy_all(&r, recv, sends && receives) : fast_unlock(&r.call, false);
}

// set_varying returns where the last block ends, or zero unless all are short, in ascending order and not empty.
FAST uint32_t set_varying(struct extent *blocks, int members, const int *counts, const int *displs, int64_t unit) {
	int64_t end = 0;
	for (int i = 0; i < members; i++) {
		int64_t start = displs[i] * unit, size = counts[i] * unit;
		if (size <= 0 || size > LARGEST_BLOCK || start < end || start > INT32_MAX) {
			return 0;
		}
		blocks[i] = (struct extent){(uint32_t)start, (uint32_t)size}, end = start + size;
	}
	return (uint32_t)end;
}

bool muster_fast_alltoallv(const void *send, const int *send_counts, const int *send_displs, MPI_Datatype send_type,
	void *recv, const int *recv_counts, const int *recv_displs, MPI_Datatype recv_type, MPI_Comm comm) {
	struct run r;
	int32_t send_unit = plain_size(send, 1, send_type), recv_unit = plain_size(recv, 1, recv_type);
	if (send_unit <= 0 || recv_unit <= 0 || !real(send_counts) || !real(send_displs) || !real(recv_counts) || !real(recv_displs) ||
		!begin(&r, FAST_ALLTOALLV, find_fast_comm(comm))) {
		return false;
	}
	uint32_t send_end = set_varying(r.out, r.m.size, send_counts, send_displs, send_unit);
	uint32_t recv_end = set_varying(r.in, r.m.size, recv_counts, recv_displs, recv_unit);
	r.send = send, r.sliced = true, r.label |= FAST_SIZE_MASK;
	bool valid = send_end != 0 && recv_end != 0 && r.out[r.m.me].size == r.in[r.m.me].size && apart(send, send_end, recv, recv_end);
	return valid && exchange(&r) ? copy_all(&r, recv, true) : fast_unlock(&r.call, false);
}

// combine_all finishes a reduction. A root starts from its own operand, and the others go in the order of the ranks.
FAST bool combine_all(struct run *r, enum number number, MPI_Op op, bool rooted, void *recv) {
	uint8_t partial[LARGEST_OPERAND];
	uint32_t size = r->in[0].size, operands = r->writers | 1u << r->m.me;
	int first = rooted ? r->m.me : __builtin_ctz(operands);
	r->from[r->m.me] = r->send + r->out[r->m.me].start;
	copy_payload(partial, r->from[first], size);
	EACH_OF(member, operands & ~(1u << first)) {
		if (!combine(number, op, partial, r->from[member], size)) {
			return fast_unlock(&r->call, false);
		}
	}
	copy_payload(recv, partial, size);
	return finish(r);
}

bool muster_fast_reduce(int kind, const void *send, void *recv, MPI_Count count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm) {
	struct run r;
	bool in_place = send == MPI_IN_PLACE && (kind == FAST_ALLREDUCE || kind == FAST_REDUCE);
	int32_t size = plain_size(in_place ? recv : send, count, type);
	enum number number = size > 0 && size <= LARGEST_OPERAND ? number_for(type, op) : NO_NUMBER;
	if (number == NO_NUMBER || !begin(&r, kind, find_fast_comm(comm))) {
		return false;
	}
	bool sliced = kind == FAST_REDUCE_SCATTER_BLOCK, receives = kind != FAST_REDUCE || root == r.m.me;
	bool valid = in_place ? receives : !receives || (real(recv) && apart(send, (size_t)size * (sliced ? (size_t)r.m.size : 1), recv, (size_t)size));
	if (!valid || (kind == FAST_REDUCE && !set_root(&r, root, false))) {
		return fast_unlock(&r.call, false);
	}
	if (kind == FAST_SCAN) {
		r.writers &= (1u << r.m.me) - 1, r.readers &= ~r.writers;
	}
	set_blocks(&r, in_place ? recv : send, (uint32_t)size, sliced);
	if (!exchange(&r)) {
		return fast_unlock(&r.call, false);
	}
	return receives ? combine_all(&r, number, op, kind == FAST_REDUCE, recv) : finish(&r);
}
