// Opens Muster's library of the standard ABI, which makes all calls. Its names are the same as this one's, so it stays
// out of the program's sight.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../front/note.h"
#include "translate.h"

MUSTER_NOTE;

struct muster_standard muster_standard;

static void *opened(void *result) {
	if (result == NULL) {
		dprintf(STDERR_FILENO, "Muster's library for " PEER_NAME "'s ABI cannot use " STANDARD_LIBRARY ": %s\n", dlerror());
		_exit(PEER_MPI_ERR_OTHER);
	}
	return result;
}

// The folder has a link to that library. If the loader was looking elsewhere when the auditor led it here, it reports
// that other folder, but then the auditor corrects this path too.
__attribute__((constructor)) static void open_standard(void) {
	Dl_info self;
	dladdr(&muster_standard, &self);
	const char *slash = strrchr(self.dli_fname, '/');
	char path[PATH_MAX + sizeof STANDARD_LIBRARY];
	snprintf(path, sizeof path, "%.*s" STANDARD_LIBRARY, slash != NULL ? (int)(slash + 1 - self.dli_fname) : 0, self.dli_fname);
	if (dlopen(path, RTLD_NOW | RTLD_NOLOAD) != NULL) {
		dprintf(STDERR_FILENO, "Muster: this process has loaded two MPIs, one with " PEER_NAME "'s ABI and one with another. "
			"Its parts cannot share handles, and may call the wrong one: install them all for the same MPI\n");
	}
	void *library = opened(dlopen(path, RTLD_NOW | RTLD_LOCAL));
	char *field = (char *)&muster_standard;
	for (const char *name = muster_standard_names; *name != '\0'; name += strlen(name) + 1, field += sizeof(void *)) {
		memcpy(field, &(void *){opened(dlsym(library, name))}, sizeof(void *));
	}
	muster_index_handles();
}

// muster_raise returns the standard's code.
int muster_raise(const char *function, int class, const char *cause) {
	return muster_standard.MPIX_Fortran_raise(function, 0, 0, class, cause);
}

int muster_lack(const char *function) {
	return muster_raise(function, MPI_ERR_UNSUPPORTED_OPERATION, "Muster does not have this extension of " PEER_NAME);
}
