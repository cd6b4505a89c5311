// The fast calls on a window that is mapped here, in the manner of fast.h. They follow the methods of internal/window.
#pragma once

#include "collective.h"

struct fast_access {
	const struct fast_shared_window *window;
	const struct fast_shared_target *target;
};

FAST bool find_target(struct fast_access *a, MPI_Win win, int rank) {
	struct muster_front *front = open_front();
	if (front == NULL || W(win) == 0 || front->windows[(uintptr_t)win % MUSTER_FAST_WINDOWS].handle != W(win)) {
		return false;
	}
	a->window = front->windows[(uintptr_t)win % MUSTER_FAST_WINDOWS].shared;
	a->target = (uint32_t)rank < (uint32_t)a->window->size ? &a->window->targets[rank] : NULL;
	return a->target != NULL;
}

// begin_access returns where some bytes lie in the target, or null if they are outside it or no epoch is open.
FAST uint8_t *begin_access(const struct fast_access *a, MPI_Aint disp, int32_t size) {
	int64_t at;
	if (size <= 0 || disp < 0 || __builtin_mul_overflow(disp, a->target->unit, &at) || at > a->target->size - size) {
		return NULL;
	}
	if (LOAD(a->target->epoch) < FAST_STARTED) {
		uint32_t fence = LOAD(a->window->fence);
		if (fence == FAST_UNFENCED) {
			return NULL;
		}
		if (fence == FAST_FENCED) {
			__sync_bool_compare_and_swap(a->window->fence, FAST_FENCED, FAST_FENCED_AND_USED);
		}
	}
	return a->target->memory + at;
}

FAST bool fast_transfer(bool puts, const void *here, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint disp,
	MPI_Count target_count, MPI_Datatype target_type, MPI_Win win) {
	enum { LARGEST = 8 << 10 }; // The engine's copy is better at more.
	struct fast_access a;
	int32_t size = plain_size(here, count, type);
	uint8_t *there = size <= LARGEST && count == target_count && type == target_type && find_target(&a, win, rank) ? begin_access(&a, disp, size) : NULL;
	if (there != NULL) {
		copy_payload(puts ? there : (void *)here, puts ? here : there, (uint32_t)size);
	}
	return there != NULL;
}

// add_integer shares the accumulate lock. old may be null.
FAST bool add_integer(const struct fast_access *a, void *there, const void *addend, void *old, int32_t size) {
	struct fast_accumulate_lock *lock = &a->target->control->accumulates;
	int32_t *sharers = &lock->sharers[a->window->rank % (sizeof lock->sharers / sizeof *lock->sharers)].count;
	union { uint32_t narrow; uint64_t wide; } value;
	memcpy(&value, addend, size == 4 ? 4 : 8);
	__atomic_add_fetch(sharers, 1, __ATOMIC_SEQ_CST);
	bool shared = LOAD(&lock->holder) == 0;
	if (shared && size == 4) {
		value.narrow = __atomic_fetch_add((uint32_t *)there, value.narrow, __ATOMIC_SEQ_CST);
	} else if (shared) {
		value.wide = __atomic_fetch_add((uint64_t *)there, value.wide, __ATOMIC_SEQ_CST);
	}
	__atomic_sub_fetch(sharers, 1, __ATOMIC_SEQ_CST);
	if (shared && old != NULL) {
		memcpy(old, &value, size == 4 ? 4 : 8);
	}
	return shared;
}

// combine_double holds the accumulate lock. It leaves NaN, and the order of the two zeros, to the engine.
FAST bool combine_double(const struct fast_access *a, double *there, const void *operand, void *old, MPI_Op op) {
	struct fast_accumulate_lock *lock = &a->target->control->accumulates;
	double x;
	memcpy(&x, operand, sizeof x);
	if (!__sync_bool_compare_and_swap(&lock->holder, 0, a->window->rank + 1)) {
		return false;
	}
	int32_t sharers = 0;
	for (size_t i = 0; i < sizeof lock->sharers / sizeof *lock->sharers; i++) {
		sharers |= LOAD(&lock->sharers[i].count);
	}
	double y = *there;
	bool plain = sharers == 0 && __builtin_isfinite(x) && __builtin_isfinite(y) && (op == MPI_SUM || __builtin_isnormal(x));
	if (plain) {
		*there = op == MPI_SUM ? x + y : (op == MPI_MAX) == (x > y) ? x : y;
	}
	__atomic_store_n(&lock->holder, 0, __ATOMIC_RELEASE);
	if (plain && old != NULL) {
		memcpy(old, &y, sizeof y);
	}
	return plain;
}

// fast_update accumulates one number, and gives the earlier value unless old is null.
FAST bool fast_update(const void *operand, void *old, MPI_Datatype type, int rank, MPI_Aint disp, MPI_Op op, MPI_Win win) {
	struct fast_access a;
	bool integer = op == MPI_SUM && (type == MPI_INT || type == MPI_LONG || type == MPI_LONG_LONG || type == MPI_INT64_T || type == MPI_UINT64_T);
	if (!(integer || (type == MPI_DOUBLE && (op == MPI_SUM || op == MPI_MAX || op == MPI_MIN))) || !find_target(&a, win, rank)) {
		return false;
	}
	int32_t size = plain_size(operand, 1, type);
	void *there = begin_access(&a, disp, size);
	return there != NULL && ((uintptr_t)there & (uintptr_t)(size - 1)) == 0 &&
		(integer ? add_integer(&a, there, operand, old, size) : combine_double(&a, there, operand, old, op));
}

// A flush is a memory barrier, but the engine makes those that also poll.
FAST bool fast_flush(int rank, MPI_Win win) {
	struct fast_access a;
	if (!find_target(&a, win, rank) || LOAD(a.target->epoch) < FAST_UNCHECKED || ((LOAD(a.window->flushes) + 1) & a.window->poll_mask) == 0) {
		return false;
	}
	__sync_fetch_and_add(a.window->flushes, 1);
	return true;
}

// own_rank serves the calls that name no target, and are a flush if MPI_Win_lock_all has locked this one too.
FAST int own_rank(MPI_Win win) {
	struct fast_access a;
	return find_target(&a, win, 0) ? a.window->rank : MPI_PROC_NULL;
}

// change_lock adds to the word of a target's lock, unless it has one of the bits of obstacles, or changes meanwhile.
FAST bool change_lock(const struct fast_access *a, uint64_t addend, uint64_t obstacles) {
	uint64_t *lock = &a->target->control->lock, word = LOAD(lock);
	return !(word & obstacles) && __sync_bool_compare_and_swap(lock, word, word + addend);
}

// The epoch changes before the switch is read, as internal/window/fastpath.go explains.
FAST bool fast_lock_target(int kind, int rank, int assert, MPI_Win win) {
	struct fast_access a;
	bool exclusive = kind == MPI_LOCK_EXCLUSIVE;
	if ((!exclusive && kind != MPI_LOCK_SHARED) || assert != 0 || !find_target(&a, win, rank) || LOAD(a.window->fast_path) != FAST_LOCKS ||
		!__sync_bool_compare_and_swap(a.target->epoch, FAST_CLOSED, exclusive ? FAST_HELD_EXCLUSIVE : FAST_HELD_SHARED)) {
		return false;
	}
	bool taken = LOAD(a.window->fast_path) == FAST_LOCKS &&
		change_lock(&a, exclusive ? FAST_EXCLUSIVE_BIT : 1, exclusive ? UINT64_MAX : FAST_EXCLUSIVE_BIT | FAST_WAITERS_BIT);
	if (!taken) {
		__atomic_store_n(a.target->epoch, FAST_CLOSED, __ATOMIC_SEQ_CST);
	}
	return taken;
}

FAST bool fast_unlock_target(int rank, MPI_Win win) {
	struct fast_access a;
	if (!find_target(&a, win, rank) || LOAD(a.window->fast_path) != FAST_LOCKS) {
		return false;
	}
	uint32_t epoch = LOAD(a.target->epoch);
	bool released = epoch >= FAST_HELD_SHARED && change_lock(&a, -(epoch == FAST_HELD_EXCLUSIVE ? FAST_EXCLUSIVE_BIT : 1), FAST_WAITERS_BIT);
	if (released) {
		__atomic_store_n(a.target->epoch, FAST_CLOSED, __ATOMIC_RELEASE);
	}
	return released;
}

FAST bool fast_fence(int assert, MPI_Win win) {
	struct fast_access a;
	if (assert & ~FAST_FENCE_ASSERTS || !find_target(&a, win, 0) || LOAD(a.window->fast_path) != FAST_FENCES || !muster_fast_barrier(a.window->comm)) {
		return false;
	}
	__atomic_store_n(a.window->fence, assert & MPI_MODE_NOSUCCEED ? FAST_UNFENCED : FAST_FENCED, __ATOMIC_RELEASE);
	return true;
}

#define QUICK_Put(...) SUCCEED_IF(fast_transfer(true, __VA_ARGS__))
#define QUICK_Get(...) SUCCEED_IF(fast_transfer(false, __VA_ARGS__))
#define QUICK_Accumulate(origin, count, type, rank, disp, target_count, target_type, op, win) \
	SUCCEED_IF(count == 1 && target_count == 1 && type == target_type && fast_update(origin, NULL, type, rank, disp, op, win))
#define QUICK_FetchAndOp(origin, result, ...) SUCCEED_IF(real(result) && fast_update(origin, result, __VA_ARGS__))
#define QUICK_WinFlush(rank, win) SUCCEED_IF(fast_flush(rank, win))
#define QUICK_WinFlushLocal QUICK_WinFlush
#define QUICK_WinFlushAll(win) SUCCEED_IF(fast_flush(own_rank(win), win))
#define QUICK_WinFlushLocalAll QUICK_WinFlushAll
#define QUICK_WinSync QUICK_WinFlushAll
#define QUICK_WinFence(assert, win) SUCCEED_IF(fast_fence(assert, win))
#define QUICK_WinLock(...) SUCCEED_IF(fast_lock_target(__VA_ARGS__))
#define QUICK_WinUnlock(rank, win) SUCCEED_IF(fast_unlock_target(rank, win))
