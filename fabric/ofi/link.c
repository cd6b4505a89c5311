//go:build ofi

#include "link.h"

#include <string.h>

static ssize_t post_receives(struct muster_link *l) {
	for (; l->unposted > 0; l->unposted--) {
		uintptr_t slot = l->spent[l->unposted - 1];
		ssize_t result = fi_recv(l->ep, (void *)(slot + MUSTER_LINK_PACKET), MUSTER_LINK_PACKET_SIZE,
		                         (void *)l->receives_desc, FI_ADDR_UNSPEC, (void *)slot);
		if (result != 0)
			return result;
	}
	return 0;
}

static void note_if_receive(struct muster_link *l, void *context) {
	if ((uintptr_t)context - l->receives < MUSTER_LINK_RECEIVES * MUSTER_LINK_SLOT_SIZE && l->unposted < MUSTER_LINK_RECEIVES)
		l->spent[l->unposted++] = (uintptr_t)context;
}

ssize_t muster_link_poll(uintptr_t self, int looks) {
	struct muster_link *l = (void *)self;
	ssize_t count = post_receives(l);
	if (count != 0 && count != -FI_EAGAIN)
		return count;
	count = -FI_EAGAIN;
	for (int look = 0; look < looks && count == -FI_EAGAIN; look++)
		count = fi_cq_read(l->cq, l->batch, MUSTER_OFI_BATCH);
	for (ssize_t i = 0; i < count; i++)
		note_if_receive(l, l->batch[i].op_context);
	if (count == -FI_EAVAIL) {
		memset(&l->failure, 0, sizeof l->failure);
		count = fi_cq_readerr(l->cq, &l->failure, 0);
		if (count > 0) {
			note_if_receive(l, l->failure.op_context);
			return -FI_EAVAIL;
		}
	}
	return count == -FI_EAGAIN || count == -FI_EINTR ? 0 : count;
}

int muster_link_trywait(uintptr_t self) {
	struct muster_link *l = (void *)self;
	struct fid *queue = &l->cq->fid;
	post_receives(l); // The next poll reports an error.
	return fi_trywait(l->fabric, &queue, 1);
}

ssize_t muster_link_inject(uintptr_t self, fi_addr_t to, uintptr_t packet, size_t size) {
	return fi_inject(((struct muster_link *)self)->ep, (void *)packet, size, to);
}

ssize_t muster_link_send(uintptr_t self, fi_addr_t to, uintptr_t slot, size_t size, uintptr_t desc) {
	return fi_send(((struct muster_link *)self)->ep, (void *)(slot + MUSTER_LINK_PACKET), size, (void *)desc, to, (void *)slot);
}

ssize_t muster_link_read(uintptr_t self, struct muster_link_access a) {
	return fi_read(((struct muster_link *)self)->ep, (void *)a.local, a.count, (void *)a.desc, a.to, a.address, a.key, (void *)a.slot);
}

ssize_t muster_link_write(uintptr_t self, struct muster_link_access a) {
	struct iovec local = {(void *)a.local, a.count};
	struct fi_rma_iov remote = {a.address, a.count, a.key};
	void *desc = (void *)a.desc;
	struct fi_msg_rma message = {
		.msg_iov = &local, .desc = &desc, .iov_count = 1, .addr = a.to,
		.rma_iov = &remote, .rma_iov_count = 1, .context = (void *)a.slot,
	};
	return fi_writemsg(((struct muster_link *)self)->ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE);
}

ssize_t muster_link_atomic(uintptr_t self, struct muster_link_access a) {
	struct fid_ep *ep = ((struct muster_link *)self)->ep;
	struct fi_ioc local = {(void *)a.local, a.count}, compare = {(void *)a.compare, a.count}, result = {(void *)a.result, a.count};
	struct fi_rma_ioc remote = {a.address, a.count, a.key};
	void *desc = (void *)a.desc;
	struct fi_msg_atomic message = {
		.msg_iov = &local, .desc = &desc, .iov_count = 1, .addr = a.to, .rma_iov = &remote, .rma_iov_count = 1,
		.datatype = a.datatype, .op = a.op, .context = (void *)a.slot,
	};
	if (a.compare)
		return fi_compare_atomicmsg(ep, &message, &compare, &desc, 1, &result, &desc, 1, FI_COMPLETION);
	if (a.result)
		return fi_fetch_atomicmsg(ep, &message, &result, &desc, 1, FI_COMPLETION);
	return fi_atomicmsg(ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE);
}
