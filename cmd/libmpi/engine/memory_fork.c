//go:build cgo && linux

// Gives a forked child its own copy of the shared blocks of MPI_Alloc_mem, as it has of memory from malloc.
//
// The parent's blocks must stay shared, since its peers copy to and from them. So the child replaces each with private
// pages, and the parent waits in fork until that is done. system, popen, posix_spawn and vfork run no fork handlers,
// and cost nothing.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "memory_fork.h"

// The lock is held across fork, and guards the rest.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct muster_shared_block blocks = {.previous = &blocks, .next = &blocks};
static bool has_handlers, has_pipe;
static int copied[2]; // a pipe, on which the child says that it has finished
static int cancel_state;

// The child needs this much address space beyond what it has.
enum { PIECE = 16 << 20 };

static bool make_private(char *base, size_t size, size_t page) {
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (copy == MAP_FAILED || mprotect(base, size, PROT_READ) != 0) { // The program may have made guard pages.
		return false;
	}
	for (size_t at = 0; at < size; at += page) {
		// A page of zeros is left out, and so takes no memory.
		if (base[at] != 0 || memcmp(base + at, base + at + 1, page - 1) != 0) {
			memcpy(copy + at, base + at, page);
		}
	}
	return mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, base) != MAP_FAILED;
}

// A block that cannot be copied is made inaccessible: the child can still exec, and never sees wrong data.
static bool copy_block(const struct muster_shared_block *block) {
	size_t page = (size_t)sysconf(_SC_PAGESIZE), size = (block->size + page - 1) / page * page;
	for (size_t at = 0; at < size; at += PIECE) {
		if (!has_pipe || !make_private(block->base + at, size - at < PIECE ? size - at : PIECE, page)) {
			mprotect(block->base, size, PROT_NONE);
			return false;
		}
	}
	return true;
}

static void before_fork(void) {
	int saved = errno;
	pthread_mutex_lock(&lock);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	has_pipe = blocks.next != &blocks && pipe2(copied, O_CLOEXEC) == 0;
	errno = saved;
}

static void end_fork(int saved_errno) {
	if (has_pipe) {
		close(copied[0]);
	}
	int state = cancel_state;
	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(state, NULL);
	errno = saved_errno;
}

static void in_parent(void) {
	int saved = errno;
	if (has_pipe) {
		// The read also ends if the child has died, or the fork has failed.
		close(copied[1]);
		char done;
		while (read(copied[0], &done, 1) < 0 && errno == EINTR) {
		}
	}
	end_fork(saved);
}

static void in_child(void) {
	static const char complaint[] = "Muster: a forked child has no descriptor or no memory left to copy the blocks of "
									"MPI_Alloc_mem, and will crash if it touches them: see ulimit -n and ulimit -v\n";
	int saved = errno;
	bool whole = true;
	for (struct muster_shared_block *block = blocks.next; block != &blocks; block = block->next) {
		whole &= copy_block(block);
	}
	blocks.previous = blocks.next = &blocks; // The child's own children inherit the copies in the ordinary way.
	if (!whole) {
		(void)!write(STDERR_FILENO, complaint, sizeof complaint - 1);
	}
	if (has_pipe) {
		(void)!write(copied[1], "", 1);
		close(copied[1]);
	}
	end_fork(saved);
}

static void add_handlers(void) { has_handlers = pthread_atfork(before_fork, in_parent, in_child) == 0; }

struct muster_shared_block *muster_copy_at_fork(void *base, size_t size) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, add_handlers);
	struct muster_shared_block *block = has_handlers ? malloc(sizeof *block) : NULL;
	if (block != NULL) {
		pthread_mutex_lock(&lock);
		*block = (struct muster_shared_block){base, size, &blocks, blocks.next};
		block->previous->next = block->next->previous = block;
		pthread_mutex_unlock(&lock);
	}
	return block;
}

void muster_forget_block(struct muster_shared_block *block) {
	pthread_mutex_lock(&lock);
	block->previous->next = block->next;
	block->next->previous = block->previous;
	pthread_mutex_unlock(&lock);
	free(block);
}
