// What Go cannot call in libfabric, or only at the price of more crossings.
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

// The version of the interface that this package is written to.
enum { MUSTER_OFI_VERSION = FI_VERSION(1, 9) };

// muster_ofi_load returns NULL, or why the library cannot be loaded. The next five functions need it.
const char *muster_ofi_load(void);
struct fi_info *muster_ofi_allocinfo(void);
void muster_ofi_freeinfo(struct fi_info *info);
int muster_ofi_getinfo(const struct fi_info *hints, struct fi_info **infos);
int muster_ofi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric);
const char *muster_ofi_strerror(int code);

// muster_ofi_has_userfaultfd reports whether this process may use userfaultfd as libfabric's monitor does.
int muster_ofi_has_userfaultfd(void);

// muster_ofi_watch_exit makes exit call muster_ofi_exiting, ahead of the destructors of the libraries loaded so far.
void muster_ofi_watch_exit(void);

// Providers install signal handlers that cannot run on a goroutine's stack. These put the earlier ones back.
void muster_ofi_save_signals(void);
void muster_ofi_restore_signals(void);

enum { MUSTER_OFI_BATCH = 16 };

struct muster_ofi {
	struct fid_ep *ep;
	struct fid_cq *cq;
	struct fi_context2 *contexts; // by operation
	int looks;                    // how often a read tries the queue
	struct fi_cq_tagged_entry batch[MUSTER_OFI_BATCH];
	struct fi_cq_err_entry failure;
};

// Addresses cross as integers, which spares them cgo's checks: self is that of a struct muster_ofi. The caller pins
// the buffers that lie on Go's heap.
ssize_t muster_ofi_inject(uintptr_t self, fi_addr_t to, uint64_t bits, uintptr_t data, size_t size);
ssize_t muster_ofi_send(uintptr_t self, uint32_t op, fi_addr_t to, uint64_t bits, uintptr_t data,
                        size_t size, uintptr_t desc);
ssize_t muster_ofi_recv_scattered(uintptr_t self, uint32_t op, uint64_t bits, uint64_t ignore, uintptr_t first, size_t first_size,
                                  uintptr_t middle, size_t middle_size, uintptr_t last, size_t last_size);
ssize_t muster_ofi_recv(uintptr_t self, uint32_t op, uint64_t bits, uint64_t ignore, uintptr_t buf, size_t size,
                        uintptr_t desc, uint64_t flags);
// muster_ofi_read returns how many entries of batch it filled, or -FI_EAVAIL after filling failure, or another error.
ssize_t muster_ofi_read(uintptr_t self);
int muster_ofi_register(struct fid_domain *domain, uintptr_t buf, size_t size, uint64_t access, uint64_t key,
                        struct fid_mr **mr);
