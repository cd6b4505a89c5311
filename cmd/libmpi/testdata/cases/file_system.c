#include "case.h"

// Makes every kind of system call on a file whose name only testdata/file_tool.c understands.
SCENARIO(use_a_file_of_a_preloaded_tool) {
	enum { RUN = 16 << 10 };
	static char data[3 * RUN], back[3 * RUN];
	MPI_File f;
	MPI_Offset length;
	MPI_Datatype runs;
	start();
	MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
	MPI_Type_vector(2, RUN, 2 * RUN, MPI_BYTE, &runs);
	runs = committed(runs);
	memset(data, 7, sizeof data);
	MPI_File_open(WORLD, "/tool/data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &f);
	MPI_File_preallocate(f, 100);
	MPI_File_write_at(f, 0, data, 1, runs, IGNORE);
	MPI_File_write_at_all(f, 0, "abc", 3, MPI_CHAR, IGNORE);
	MPI_File_read_at(f, 0, back, 1, runs, IGNORE);
	CHECK(back[0] == 'a' && back[RUN] == 0 && back[3 * RUN - 1] == 7);
	MPI_File_set_size(f, 2);
	MPI_File_get_size(f, &length);
	EQUAL(length, 2);
	MPI_File_read_at(f, 1, back, 5, MPI_CHAR, IGNORE);
	EQUAL(back[0], 'b');
	MPI_File_close(&f);
	MPI_File_delete("/tool/data", MPI_INFO_NULL);
	MPI_Finalize();
}
