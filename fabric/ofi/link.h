// The calls of the link that Go cannot make, or only at the price of more crossings. Addresses cross as integers, which
// spares them cgo's checks: self is that of a struct muster_link.
#include "calls.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

// A slot is memory for one operation: the provider's context, and then a packet.
enum {
	MUSTER_LINK_PACKET = sizeof(struct fi_context2),
	MUSTER_LINK_PACKET_SIZE = (16 << 10) + 128,
	MUSTER_LINK_SLOT_SIZE = MUSTER_LINK_PACKET + MUSTER_LINK_PACKET_SIZE,
	MUSTER_LINK_RECEIVES = 64,
};

struct muster_link {
	struct fid_fabric *fabric;
	struct fid_ep *ep;
	struct fid_cq *cq;
	uintptr_t receives, receives_desc;     // the slots that packets arrive in
	int unposted;                          // how many of the next there are
	uintptr_t spent[MUSTER_LINK_RECEIVES]; // those that are to be posted again
	struct fi_cq_tagged_entry batch[MUSTER_OFI_BATCH];
	struct fi_cq_err_entry failure;
};

// muster_link_poll tries the queue up to looks times. It returns how many entries of batch it filled, or -FI_EAVAIL after
// filling failure, or another error. The packets that have come stay in their slots until the next call of it or of
// muster_link_trywait, so that an answer need not wait for their posting.
ssize_t muster_link_poll(uintptr_t self, int looks);
// muster_link_trywait returns zero if the descriptor will tell of the next event.
int muster_link_trywait(uintptr_t self);

ssize_t muster_link_inject(uintptr_t self, fi_addr_t to, uintptr_t packet, size_t size);
ssize_t muster_link_send(uintptr_t self, fi_addr_t to, uintptr_t slot, size_t size, uintptr_t desc);

// An access to a peer's memory. The buffers of an atomic one share desc, and result and compare are zero if unused.
struct muster_link_access {
	fi_addr_t to;
	uint64_t address, key;
	uintptr_t slot, desc, local, compare, result;
	size_t count; // of bytes, or of the elements of an atomic access
	enum fi_datatype datatype;
	enum fi_op op;
};

ssize_t muster_link_read(uintptr_t self, struct muster_link_access a);
ssize_t muster_link_write(uintptr_t self, struct muster_link_access a);
ssize_t muster_link_atomic(uintptr_t self, struct muster_link_access a);
