// The calls of Portals 4, in a library that is loaded at run time. Addresses and user pointers cross as integers,
// since the library keeps them. The caller pins what lies on Go's heap. Results are Portals' own.
#include <stddef.h>
#include <stdint.h>

#include <portals4.h>

// muster_ptl_load returns NULL, or why the library cannot be loaded. All other functions need it.
const char *muster_ptl_load(void);

// An address names a rank's two portals: one matches messages, and one holds the data that others may get.
struct muster_ptl_address {
	uint32_t nid, pid, messages, exposed;
};

struct muster_ptl_event {
	uint64_t token, header, start, size;
	int kind, failure;
};

enum { MUSTER_PTL_BATCH = 16 };

struct muster_ptl {
	int stage; // how far muster_ptl_open got
	ptl_handle_ni_t ni;
	ptl_handle_eq_t eq;
	ptl_handle_md_t md;
	ptl_uid_t uid;
	ptl_ni_limits_t limits;
	struct muster_ptl_address self;

	// Results, which would cost an allocation each if Go passed pointers for them.
	ptl_handle_me_t entry;
	int events;
	struct muster_ptl_event batch[MUSTER_PTL_BATCH];
};

// muster_ptl_open names the call that failed in *call. Either way, muster_ptl_close frees what it made.
int muster_ptl_open(struct muster_ptl *p, size_t events, const char **call);
void muster_ptl_close(struct muster_ptl *p);

int muster_ptl_put(struct muster_ptl *p, uint64_t token, struct muster_ptl_address to, uint64_t bits, uint64_t header,
                   uintptr_t data, size_t size);
int muster_ptl_get(struct muster_ptl *p, uint64_t token, struct muster_ptl_address from, uint64_t key, size_t offset,
                   uintptr_t buf, size_t size);

// These three append a match list entry, and leave its handle in p->entry.
int muster_ptl_receive(struct muster_ptl *p, uint64_t token, uint64_t bits, uint64_t ignore, uintptr_t buf, size_t size);
int muster_ptl_overflow(struct muster_ptl *p, uint64_t token, uintptr_t block, size_t size, size_t largest);
int muster_ptl_expose(struct muster_ptl *p, uint64_t key, uintptr_t data, size_t size);
int muster_ptl_unlink(ptl_handle_me_t entry);
int muster_ptl_search(struct muster_ptl *p, uint64_t token, uint64_t bits, uint64_t ignore);

// muster_ptl_read fills p->batch. It returns PTL_EQ_EMPTY if it left no event behind.
int muster_ptl_read(struct muster_ptl *p);
int muster_ptl_enable(struct muster_ptl *p);
// muster_ptl_drops returns how many messages the interface has refused.
int muster_ptl_drops(struct muster_ptl *p);
