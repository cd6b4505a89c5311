//go:build portals4 && cgo

#include "calls.h"

#include <dlfcn.h>
#include <signal.h>

#define FUNCTIONS(X) \
	X(PtlInit) X(PtlFini) X(PtlNIInit) X(PtlNIFini) X(PtlNIStatus) X(PtlGetUid) X(PtlGetPhysId) \
	X(PtlEQAlloc) X(PtlEQFree) X(PtlEQGet) X(PtlMDBind) X(PtlMDRelease) X(PtlPTAlloc) X(PtlPTFree) X(PtlPTEnable) \
	X(PtlMEAppend) X(PtlMEUnlink) X(PtlMESearch) X(PtlPut) X(PtlGet)

#define DECLARE(name) __typeof__(name) *name;
static struct {
	FUNCTIONS(DECLARE)
} lib;

const char *muster_ptl_load(void) {
	void *library = dlopen("libportals.so.4", RTLD_NOW);
	if (!library && !(library = dlopen("libportals.so", RTLD_NOW)))
		return dlerror();
#define FIND(name) \
	if (!(lib.name = dlsym(library, #name))) \
		return dlerror();
	FUNCTIONS(FIND)
	return NULL;
}

// The reference implementation's event loop takes SIGCHLD, with a handler that reaps the program's children.
static int init(void) {
	struct sigaction kept;
	sigaction(SIGCHLD, NULL, &kept);
	int result = lib.PtlInit();
	sigaction(SIGCHLD, &kept, NULL);
	return result;
}

enum { NOTHING, HAS_LIBRARY, HAS_INTERFACE, HAS_QUEUE, HAS_MEMORY, HAS_MESSAGES, HAS_EXPOSED };

#define STEP(reached, name, ...) \
	if (*call = #name, (result = lib.name(__VA_ARGS__)) != PTL_OK) \
		return result; \
	p->stage = reached

int muster_ptl_open(struct muster_ptl *p, size_t events, const char **call) {
	*call = "PtlInit";
	int result = init();
	if (result != PTL_OK)
		return result;
	p->stage = HAS_LIBRARY;
	STEP(HAS_INTERFACE, PtlNIInit, PTL_IFACE_DEFAULT, PTL_NI_MATCHING | PTL_NI_PHYSICAL, PTL_PID_ANY, NULL, &p->limits, &p->ni);
	ptl_process_t id;
	STEP(HAS_INTERFACE, PtlGetPhysId, p->ni, &id);
	STEP(HAS_INTERFACE, PtlGetUid, p->ni, &p->uid);
	STEP(HAS_QUEUE, PtlEQAlloc, p->ni, events, &p->eq);
	// One descriptor covers the address space, so an address is an offset into it.
	ptl_md_t all = {.length = PTL_SIZE_MAX, .eq_handle = p->eq, .ct_handle = PTL_CT_NONE};
	STEP(HAS_MEMORY, PtlMDBind, p->ni, &all, &p->md);
	ptl_pt_index_t index;
	STEP(HAS_MESSAGES, PtlPTAlloc, p->ni, PTL_PT_FLOWCTRL | PTL_PT_ONLY_TRUNCATE, p->eq, PTL_PT_ANY, &index);
	p->self = (struct muster_ptl_address){.nid = id.phys.nid, .pid = id.phys.pid, .messages = index};
	STEP(HAS_EXPOSED, PtlPTAlloc, p->ni, PTL_PT_ONLY_TRUNCATE, PTL_EQ_NONE, PTL_PT_ANY, &index);
	p->self.exposed = index;
	return PTL_OK;
}

// What is still in use refuses to be freed, and then goes with the interface.
void muster_ptl_close(struct muster_ptl *p) {
	if (p->stage >= HAS_EXPOSED)
		lib.PtlPTFree(p->ni, p->self.exposed);
	if (p->stage >= HAS_MESSAGES)
		lib.PtlPTFree(p->ni, p->self.messages);
	if (p->stage >= HAS_MEMORY)
		lib.PtlMDRelease(p->md);
	if (p->stage >= HAS_QUEUE)
		lib.PtlEQFree(p->eq);
	if (p->stage >= HAS_INTERFACE)
		lib.PtlNIFini(p->ni);
	if (p->stage >= HAS_LIBRARY)
		lib.PtlFini();
}

static ptl_process_t process(struct muster_ptl_address a) { return (ptl_process_t){.phys = {.nid = a.nid, .pid = a.pid}}; }

int muster_ptl_put(struct muster_ptl *p, uint64_t token, struct muster_ptl_address to, uint64_t bits, uint64_t header,
                   uintptr_t data, size_t size) {
	return lib.PtlPut(p->md, data, size, PTL_ACK_REQ, process(to), to.messages, bits, 0, (void *)token, header);
}

int muster_ptl_get(struct muster_ptl *p, uint64_t token, struct muster_ptl_address from, uint64_t key, size_t offset,
                   uintptr_t buf, size_t size) {
	return lib.PtlGet(p->md, buf, size, process(from), from.exposed, key, offset, (void *)token);
}

// An entry is open to every process of this user.
static ptl_me_t entry(struct muster_ptl *p, uint64_t bits, uint64_t ignore, uintptr_t start, size_t size, unsigned options) {
	return (ptl_me_t){
		.start = (void *)start, .length = size, .ct_handle = PTL_CT_NONE, .uid = p->uid,
		.options = options | PTL_ME_EVENT_LINK_DISABLE,
		.match_id.phys = {.nid = PTL_NID_ANY, .pid = PTL_PID_ANY}, .match_bits = bits, .ignore_bits = ignore,
	};
}

#define ONE_MESSAGE (PTL_ME_OP_PUT | PTL_ME_USE_ONCE | PTL_ME_EVENT_UNLINK_DISABLE)

int muster_ptl_receive(struct muster_ptl *p, uint64_t token, uint64_t bits, uint64_t ignore, uintptr_t buf, size_t size) {
	ptl_me_t me = entry(p, bits, ignore, buf, size, ONE_MESSAGE);
	return lib.PtlMEAppend(p->ni, p->self.messages, &me, PTL_PRIORITY_LIST, (void *)token, &p->entry);
}

int muster_ptl_overflow(struct muster_ptl *p, uint64_t token, uintptr_t block, size_t size, size_t largest) {
	ptl_me_t me = entry(p, 0, UINT64_MAX, block, size, PTL_ME_OP_PUT | PTL_ME_MANAGE_LOCAL | PTL_ME_EVENT_COMM_DISABLE);
	me.min_free = largest;
	return lib.PtlMEAppend(p->ni, p->self.messages, &me, PTL_OVERFLOW_LIST, (void *)token, &p->entry);
}

int muster_ptl_expose(struct muster_ptl *p, uint64_t key, uintptr_t data, size_t size) {
	ptl_me_t me = entry(p, key, 0, data, size, PTL_ME_OP_GET);
	return lib.PtlMEAppend(p->ni, p->self.exposed, &me, PTL_PRIORITY_LIST, NULL, &p->entry);
}

int muster_ptl_unlink(ptl_handle_me_t entry) { return lib.PtlMEUnlink(entry); }

int muster_ptl_search(struct muster_ptl *p, uint64_t token, uint64_t bits, uint64_t ignore) {
	ptl_me_t me = entry(p, bits, ignore, 0, 0, ONE_MESSAGE);
	return lib.PtlMESearch(p->ni, p->self.messages, &me, PTL_SEARCH_ONLY, (void *)token);
}

int muster_ptl_read(struct muster_ptl *p) {
	for (p->events = 0; p->events < MUSTER_PTL_BATCH; p->events++) {
		ptl_event_t e;
		int result = lib.PtlEQGet(p->eq, &e);
		if (result != PTL_OK)
			return result;
		p->batch[p->events] = (struct muster_ptl_event){
			.token = (uintptr_t)e.user_ptr, .header = e.hdr_data, .start = (uintptr_t)e.start,
			.size = e.mlength, .kind = e.type, .failure = e.ni_fail_type,
		};
	}
	return PTL_OK;
}

int muster_ptl_enable(struct muster_ptl *p) { return lib.PtlPTEnable(p->ni, p->self.messages); }

int muster_ptl_drops(struct muster_ptl *p) {
	ptl_sr_value_t drops = 0;
	lib.PtlNIStatus(p->ni, PTL_SR_DROP_COUNT, &drops);
	return drops;
}
