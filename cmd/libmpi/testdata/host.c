// A language runtime in miniature: it relies on its own handler for faults, and loads the library later.
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

static sigjmp_buf recovery;

static void recover(int number) { siglongjmp(recovery, 1); }

int main(int argc, char **argv) {
	signal(SIGSEGV, recover);
	void *library = dlopen(argv[1], RTLD_NOW);
	((int (*)(void *, void *))dlsym(library, "MPI_Init"))(NULL, NULL);
	if (sigsetjmp(recovery, 1) == 0) {
		*(volatile int *)8192 = 1;
	} else {
		puts("recovered");
	}
	return ((int (*)(void))dlsym(library, "MPI_Finalize"))();
}
