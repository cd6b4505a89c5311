package libmpi

import (
	"path/filepath"
	"testing"
)

const erringProgram = `#include <mpi.h>
#include <stdio.h>
int main(void) {
	int size, found, length = 32;
	char name[32] = "";
	int before = MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Init(NULL, NULL);
	int after = MPI_Send(NULL, 0, MPI_INT, 9, 0, MPI_COMM_WORLD);
	MPI_Info_get_string(MPI_INFO_ENV, "mpi_initial_errhandler", &length, name, &found);
	printf("%d %d %s\n", before != MPI_SUCCESS, after != MPI_SUCCESS, name);
	return MPI_Finalize();
}
`

func TestLauncherChoosesTheInitialErrorHandler(t *testing.T) {
	needLibrary(t)
	dir := t.TempDir()
	binary := filepath.Join(dir, "erring")
	run(t, installed("bin/mpicc"), writeFile(t, dir, "erring.c", erringProgram), "-o", binary)
	expect(t, run(t, job("1", "-initial-errhandler", "mpi_errors_return", binary)...), "^1 1 mpi_errors_return\n$")
}
