// A tool for LD_PRELOAD. It keeps the file /tool/data at $TOOL_FILE, and prints each call on it. The descriptor that it
// gives the program is unknown to the kernel, so a call that passes the C library by fails.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

enum { MADE_UP = 1 << 24 };

static const char *real_path(const char *call, const char *path) {
	if (strcmp(path, "/tool/data") != 0) {
		return path;
	}
	printf("saw %s\n", call);
	return getenv("TOOL_FILE");
}

static int real_fd(const char *call, int fd) {
	if (fd < MADE_UP) {
		return fd;
	}
	printf("saw %s\n", call);
	return fd - MADE_UP;
}

int open(const char *path, int flags, ...) {
	va_list rest;
	va_start(rest, flags);
	mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
	va_end(rest);
	const char *real = real_path("open", path);
	int fd = NEXT(open)(real, flags, mode);
	return fd >= 0 && real != path ? fd + MADE_UP : fd;
}

int unlink(const char *path) { return NEXT(unlink)(real_path("unlink", path)); }

#define ON_DESCRIPTOR(type, name, parameters, ...) \
	type name parameters { \
		fd = real_fd(#name, fd); \
		return NEXT(name)(__VA_ARGS__); \
	}

ON_DESCRIPTOR(ssize_t, pread, (int fd, void *p, size_t n, off_t at), fd, p, n, at)
ON_DESCRIPTOR(ssize_t, pwrite, (int fd, const void *p, size_t n, off_t at), fd, p, n, at)
ON_DESCRIPTOR(ssize_t, preadv, (int fd, const struct iovec *v, int n, off_t at), fd, v, n, at)
ON_DESCRIPTOR(ssize_t, pwritev, (int fd, const struct iovec *v, int n, off_t at), fd, v, n, at)
ON_DESCRIPTOR(int, fstat, (int fd, struct stat *s), fd, s)
ON_DESCRIPTOR(int, ftruncate, (int fd, off_t n), fd, n)
ON_DESCRIPTOR(int, fallocate, (int fd, int mode, off_t at, off_t n), fd, mode, at, n)
ON_DESCRIPTOR(int, fsync, (int fd), fd)
ON_DESCRIPTOR(int, close, (int fd), fd)
