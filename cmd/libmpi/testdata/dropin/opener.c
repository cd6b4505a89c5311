// Opens the libraries that its arguments name, as an interpreter does, and asks each for its version.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
	for (int i = 1; i < argc; i++) {
		char version[8192];
		void *library = dlopen(argv[i], RTLD_NOW);
		if (library == NULL) {
			return puts(dlerror());
		}
		((int (*)(char *, int *))dlsym(library, "MPI_Get_library_version"))(version, &(int){0});
		puts(version);
	}
}
