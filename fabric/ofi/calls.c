//go:build ofi

#include "calls.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __linux__
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#endif

// The rest of libfabric's interface is inline functions that call through its objects.
static struct {
	__typeof__(fi_dupinfo) *dupinfo;
	__typeof__(fi_freeinfo) *freeinfo;
	__typeof__(fi_getinfo) *getinfo;
	__typeof__(fi_fabric) *fabric;
	__typeof__(fi_strerror) *strerror;
} library;

const char *muster_ofi_load(void) {
	void *handle = dlopen("libfabric.so.1", RTLD_NOW);
	if (handle && (library.dupinfo = dlsym(handle, "fi_dupinfo")) && (library.freeinfo = dlsym(handle, "fi_freeinfo")) &&
	    (library.getinfo = dlsym(handle, "fi_getinfo")) && (library.fabric = dlsym(handle, "fi_fabric")) &&
	    (library.strerror = dlsym(handle, "fi_strerror")))
		return NULL;
	return dlerror();
}

struct fi_info *muster_ofi_allocinfo(void) { return library.dupinfo(NULL); }
void muster_ofi_freeinfo(struct fi_info *info) { library.freeinfo(info); }
const char *muster_ofi_strerror(int code) { return library.strerror(code); }

int muster_ofi_getinfo(const struct fi_info *hints, struct fi_info **infos) {
	return library.getinfo(MUSTER_OFI_VERSION, NULL, NULL, 0, hints, infos);
}

int muster_ofi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric) {
	return library.fabric(attr, fabric, NULL);
}

int muster_ofi_has_userfaultfd(void) {
#ifdef __linux__
	int fd = syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return 0;
	struct uffdio_api api = {
		.api = UFFD_API,
		.features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP,
	};
	int works = ioctl(fd, UFFDIO_API, &api) == 0;
	close(fd);
	return works;
#else
	return 0;
#endif
}

void muster_ofi_exiting(void);
static pid_t owner;

static void exiting(void) {
	if (getpid() == owner) // A forked child has no Go runtime, and the endpoint is its parent's.
		muster_ofi_exiting();
}

void muster_ofi_watch_exit(void) {
	owner = getpid();
	atexit(exiting);
}

enum { CLASSIC_SIGNALS = 32 };
static struct sigaction handlers[CLASSIC_SIGNALS];

void muster_ofi_save_signals(void) {
	for (int signal = 1; signal < CLASSIC_SIGNALS; signal++)
		sigaction(signal, NULL, &handlers[signal]);
}

void muster_ofi_restore_signals(void) {
	for (int signal = 1; signal < CLASSIC_SIGNALS; signal++) {
		struct sigaction now;
		if (sigaction(signal, NULL, &now) == 0 && now.sa_handler != handlers[signal].sa_handler)
			sigaction(signal, &handlers[signal], NULL);
	}
}

ssize_t muster_ofi_inject(uintptr_t self, fi_addr_t to, uint64_t bits, uintptr_t data, size_t size) {
	struct muster_ofi *o = (void *)self;
	return fi_tinject(o->ep, (void *)data, size, to, bits);
}

ssize_t muster_ofi_send(uintptr_t self, uint32_t op, fi_addr_t to, uint64_t bits, uintptr_t data,
                        size_t size, uintptr_t desc) {
	struct muster_ofi *o = (void *)self;
	return fi_tsend(o->ep, (void *)data, size, (void *)desc, to, bits, &o->contexts[op]);
}

ssize_t muster_ofi_recv_scattered(uintptr_t self, uint32_t op, uint64_t bits, uint64_t ignore, uintptr_t first, size_t first_size,
                                  uintptr_t middle, size_t middle_size, uintptr_t last, size_t last_size) {
	struct muster_ofi *o = (void *)self;
	struct iovec parts[] = {{(void *)first, first_size}, {(void *)middle, middle_size}, {(void *)last, last_size}};
	void *descs[3] = {0};
	return fi_trecvv(o->ep, parts, descs, 3, FI_ADDR_UNSPEC, bits, ignore, &o->contexts[op]);
}

ssize_t muster_ofi_recv(uintptr_t self, uint32_t op, uint64_t bits, uint64_t ignore, uintptr_t buf, size_t size,
                        uintptr_t desc, uint64_t flags) {
	struct muster_ofi *o = (void *)self;
	if (flags == 0)
		return fi_trecv(o->ep, (void *)buf, size, (void *)desc, FI_ADDR_UNSPEC, bits, ignore, &o->contexts[op]);
	struct iovec iov = {(void *)buf, size};
	void *descs[] = {(void *)desc};
	struct fi_msg_tagged message = {
		.msg_iov = &iov, .desc = descs, .iov_count = size > 0, .addr = FI_ADDR_UNSPEC,
		.tag = bits, .ignore = ignore, .context = &o->contexts[op],
	};
	return fi_trecvmsg(o->ep, &message, flags | FI_COMPLETION);
}

ssize_t muster_ofi_read(uintptr_t self) {
	struct muster_ofi *o = (void *)self;
	ssize_t count = -FI_EAGAIN;
	for (int look = 0; look < o->looks && count == -FI_EAGAIN; look++)
		count = fi_cq_read(o->cq, o->batch, MUSTER_OFI_BATCH);
	if (count == -FI_EAVAIL) {
		memset(&o->failure, 0, sizeof o->failure);
		count = fi_cq_readerr(o->cq, &o->failure, 0);
		if (count > 0)
			return -FI_EAVAIL;
	}
	return count == -FI_EAGAIN || count == -FI_EINTR ? 0 : count;
}

int muster_ofi_register(struct fid_domain *domain, uintptr_t buf, size_t size, uint64_t access, uint64_t key,
                        struct fid_mr **mr) {
	return fi_mr_reg(domain, (void *)buf, size, access, 0, key, 0, mr, NULL);
}
