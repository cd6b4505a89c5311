// The auditor, which LD_AUDIT names. The loader asks it about each library that it looks for, before it considers run
// paths, and also when a program opens one by its path. It answers with the library of that name in its own folder.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CRAY_COMPILER "?(_gnu*|_cray*|_intel*|_nvidia*|_aocc*|_amd*)"

// The first pattern that matches a file's name gives ours. They allow for Debian's and Cray's names, and for the
// hashes that Python's wheels add.
static const struct {
	const char *pattern, *ours;
} libraries[] = {
	{"libmpi_abi?(-*).so.1?(.*)", "libmpi_abi.so.1"},
	{"libmpifort_abi?(-*).so.1?(.*)", "../libmpifort_abi.so.1"},
	{"libmpi?(ch)" CRAY_COMPILER "?(-*).so.12?(.*)", "libmpi.so.12"},
	{"libmpi?(ch)fort" CRAY_COMPILER "?(-*).so.12?(.*)", "libmpifort.so.12"},
	{"libmpi?(-*).so.40?(.*)", "libmpi.so.40"},
	{"libmpi_@(mpifh|usempi|usempi_ignore_tkr|usempif08)?(-*).so.40?(.*)", "libmpi_mpifh.so.40"},
};

static char folder[PATH_MAX];

unsigned la_version(unsigned version) {
	Dl_info self;
	if (dladdr(folder, &self) == 0 || realpath(self.dli_fname, folder) == NULL) {
		return 0;
	}
	*strrchr(folder, '/') = '\0';
	return version < LAV_CURRENT ? version : LAV_CURRENT;
}

// ours returns the path of a file in this folder, or the other path if there is none.
static char *ours(const char *file, const char *other) {
	static char path[PATH_MAX + NAME_MAX + 1]; // The loader holds its lock.
	snprintf(path, sizeof path, "%s/%s", folder, file);
	return access(path, R_OK) == 0 ? path : (char *)other;
}

static const char *replacement(const char *path) {
	for (size_t i = 0; i < sizeof libraries / sizeof libraries[0]; i++) {
		if (fnmatch(libraries[i].pattern, basename(path), FNM_EXTMATCH) == 0) {
			return libraries[i].ours;
		}
	}
	return NULL;
}

char *la_objsearch(const char *path, uintptr_t *cookie, unsigned stage) {
	(void)cookie;
	if (strncmp(basename(path), "libmpi", 6) != 0) {
		return (char *)path;
	}
	char target[PATH_MAX];
	const char *file = replacement(path);
	// A name without a version, such as libmpi.so, is a link to one that has it.
	bool exists = strchr(path, '/') != NULL && realpath(path, target) != NULL;
	if (file == NULL && exists) {
		file = replacement(target);
	}
	if (file != NULL) {
		return ours(file, path);
	}
	// The MPI:: classes are a layer over the C functions, so a program keeps the C++ library that it came with. Ours
	// has only what a program imports without using them.
	return stage == LA_SER_DEFAULT && !exists ? ours(basename(path), path) : (char *)path;
}
