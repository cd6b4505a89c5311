//go:build cgo && linux

package main

/*
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

// cgo cannot call a variadic function.
static int open_file(const char *path, int flags, mode_t permissions) { return open(path, flags, permissions); }

static long mode_of(const char *path) {
	struct stat s;
	return stat(path, &s) == 0 ? (long)s.st_mode : -1;
}

static off_t size_of(int fd) {
	struct stat s;
	return fstat(fd, &s) == 0 ? s.st_size : -1;
}

// The vectors come as integers, since cgo passes no Go memory that holds pointers.
static ssize_t read_vectors(int fd, uintptr_t *vectors, int n, off_t at) { return preadv(fd, (struct iovec *)vectors, n, at); }
static ssize_t write_vectors(int fd, uintptr_t *vectors, int n, off_t at) { return pwritev(fd, (struct iovec *)vectors, n, at); }

// As a pointer to char, a buffer is not searched for Go pointers.
static ssize_t read_bytes(int fd, char *p, size_t n, off_t at) { return pread(fd, p, n, at); }
static ssize_t write_bytes(int fd, char *p, size_t n, off_t at) { return pwrite(fd, p, n, at); }
*/
import "C"

import (
	"cmp"
	"runtime"
	"syscall"
	"unsafe"
)

// libc is the file.System of a C program. Tools that are loaded with LD_PRELOAD, such as I/O profilers and
// burst-buffer file systems, see only the calls that go through the C library.
type libc struct{}

// resultOf drops the errno of a call that has succeeded.
func resultOf[T C.int | C.long](n T, errno error) (int, error) {
	if n < 0 {
		return 0, cmp.Or[error](errno, syscall.EIO)
	}
	return int(n), nil
}

func errorOf(n C.int, errno error) error {
	_, err := resultOf(n, errno)
	return err
}

func (libc) Open(path string, flags int, permissions uint32) (int, error) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	fd, errno := C.open_file(name, C.int(flags), C.mode_t(permissions))
	return resultOf(fd, errno)
}

func (libc) Mode(path string) (uint32, error) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	n, errno := C.mode_of(name)
	mode, err := resultOf(n, errno)
	return uint32(mode), err
}

func (libc) Unlink(path string) error {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	n, errno := C.unlink(name)
	return errorOf(n, errno)
}

func (libc) Pread(fd int, p []byte, offset int64) (int, error) {
	n, errno := C.read_bytes(C.int(fd), (*C.char)(unsafe.Pointer(&p[0])), C.size_t(len(p)), C.off_t(offset))
	return resultOf(n, errno)
}

func (libc) Pwrite(fd int, p []byte, offset int64) (int, error) {
	n, errno := C.write_bytes(C.int(fd), (*C.char)(unsafe.Pointer(&p[0])), C.size_t(len(p)), C.off_t(offset))
	return resultOf(n, errno)
}

func iovecsOf(vectors [][]byte) *C.uintptr_t {
	words := make([]C.uintptr_t, 0, 2*len(vectors))
	for _, v := range vectors {
		words = append(words, C.uintptr_t(uintptr(unsafe.Pointer(unsafe.SliceData(v)))), C.uintptr_t(len(v)))
	}
	return unsafe.SliceData(words)
}

func (libc) Preadv(fd int, vectors [][]byte, offset int64) (int, error) {
	n, errno := C.read_vectors(C.int(fd), iovecsOf(vectors), C.int(len(vectors)), C.off_t(offset))
	runtime.KeepAlive(vectors)
	return resultOf(n, errno)
}

func (libc) Pwritev(fd int, vectors [][]byte, offset int64) (int, error) {
	n, errno := C.write_vectors(C.int(fd), iovecsOf(vectors), C.int(len(vectors)), C.off_t(offset))
	runtime.KeepAlive(vectors)
	return resultOf(n, errno)
}

func (libc) Size(fd int) (int, error) {
	size, errno := C.size_of(C.int(fd))
	return resultOf(size, errno)
}

func (libc) Truncate(fd int, size int64) error {
	n, errno := C.ftruncate(C.int(fd), C.off_t(size))
	return errorOf(n, errno)
}

func (libc) Allocate(fd int, size int64) error {
	n, errno := C.fallocate(C.int(fd), 0, 0, C.off_t(size))
	return errorOf(n, errno)
}

func (libc) Sync(fd int) error {
	n, errno := C.fsync(C.int(fd))
	return errorOf(n, errno)
}

func (libc) Close(fd int) error {
	n, errno := C.close(C.int(fd))
	return errorOf(n, errno)
}
