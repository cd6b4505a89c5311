#pragma once

#include <stddef.h>

// A block of MPI_Alloc_mem that is a shared mapping.
struct muster_shared_block {
	char *base;
	size_t size;
	struct muster_shared_block *previous, *next;
};

// Gives every child that is forked from now on its own copy of a block, which starts on a page. Returns NULL if there
// is no memory to note that.
struct muster_shared_block *muster_copy_at_fork(void *base, size_t size);

// Undoes muster_copy_at_fork, before the block is unmapped.
void muster_forget_block(struct muster_shared_block *block);
