#include "case.h"

static char path[4096];
static int raised;

static void note(MPI_File *file, int *code, ...) { MPI_Error_class(*code, &raised); }

static MPI_File temporary(void) {
	MPI_File file;
	if (rank == 0) {
		snprintf(path, sizeof path, "%s/muster-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
		close(mkstemp(path));
	}
	MPI_Bcast(path, sizeof path, MPI_CHAR, 0, WORLD);
	EQUAL(MPI_File_open(WORLD, path, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file), MPI_SUCCESS);
	MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
	return file;
}

CASE(every_kind_of_read_counts_what_was_before_the_end, 2) {
	MPI_File file = temporary();
	MPI_Request request;
	MPI_Status status[7];
	int got[10];
	MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL);
	MPI_File_write_ordered_begin(file, (int[]){3 * rank, 3 * rank + 1, 3 * rank + 2}, 3 - rank, MPI_INT);
	MPI_File_write_ordered_end(file, NULL, IGNORE);
	MPI_File_sync(file);
	MPI_File_read_at(file, 0, got, 10, MPI_INT, &status[0]);
	MPI_File_read_at_all_c(file, 0, got, 10, MPI_INT, &status[1]);
	MPI_File_read(file, got, 10, MPI_INT, &status[2]);
	MPI_File_seek(file, -5, MPI_SEEK_END);
	MPI_File_iread_all(file, got, 10, MPI_INT, &request);
	MPI_Wait(&request, &status[3]);
	MPI_File_read_at_all_begin(file, 0, got, 10, MPI_INT);
	MPI_File_read_at_all_end(file, got, &status[4]);
	for (int reader = 0; reader < 2; reader++) {
		MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
		if (rank == reader) {
			MPI_File_iread_shared(file, got, 10, MPI_INT, &request);
			MPI_Wait(&request, &status[5]);
		}
	}
	memset(got, -1, sizeof got);
	MPI_File_iread_at(file, 0, got, 10, MPI_INT, &request);
	MPI_Wait(&request, &status[6]);
	for (int i = 0; i < 7; i++) {
		EQUAL(count_of(&status[i], MPI_INT), 5);
	}
	SAME_INTS(got, 0, 1, 2, 3, 4, -1);
	MPI_File_close(&file);
	CHECK(file == MPI_FILE_NULL);
}

CASE(file_errors_go_to_the_handler_of_the_file, 2) {
	MPI_Errhandler handler;
	MPI_File file = temporary(), other;
	char text[MPI_MAX_ERROR_STRING];
	int length, value = 0;
	MPI_File_create_errhandler(note, &handler);
	MPI_File_set_errhandler(file, handler);
	MPI_File_write_at_all(file, 0, &value, rank == 0 ? -1 : 1, MPI_INT, IGNORE);
	EQUAL(raised, rank == 0 ? MPI_ERR_COUNT : MPI_SUCCESS);
	MPI_File_set_view(file, 0, MPI_INT, MPI_INT, rank == 0 ? "native" : "martian", MPI_INFO_NULL);
	EQUAL(raised, MPI_ERR_UNSUPPORTED_DATAREP);
	MPI_File_read_all_end(file, &value, IGNORE);
	EQUAL(raised, MPI_ERR_IO);
	MPI_File_read_all_begin(file, &value, 1, MPI_INT);
	EQUAL(MPI_File_write_all_begin(file, &value, 1, MPI_INT), MPI_ERR_IO);
	EQUAL(MPI_File_read_all_end(file, &value, IGNORE), MPI_SUCCESS);
	MPI_File_close(&file);
	EQUAL(MPI_File_sync(file), MPI_ERR_FILE);

	MPI_File_set_errhandler(MPI_FILE_NULL, handler);
	MPI_Error_string(MPI_File_open(WORLD, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &other), text, &length);
	EQUAL(raised, MPI_ERR_NO_SUCH_FILE);
	CHECK(strstr(text, path) && strstr(text, "no such file") && other == MPI_FILE_NULL);
}

static int two_bytes(MPI_Datatype type, MPI_Aint *extent, void *state) {
	*extent = 2;
	return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int widen(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *calls) {
	for (int i = 0; i < count; i++) {
		((int *)user)[position + i] = ((short *)stored)[i];
	}
	++*(int *)calls;
	return MPI_SUCCESS;
}

static int narrow(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *calls) {
	for (int i = 0; i < count; i++) {
		((short *)stored)[i] = (short)((int *)user)[position + i];
	}
	return MPI_SUCCESS;
}

CASE(registered_representation_converts_a_batch_at_a_time, 2) {
	enum { COUNT = 600000 };
	static int mine[COUNT], back[COUNT], calls;
	MPI_File file = temporary();
	MPI_Request request;
	MPI_Offset bytes;
	for (int i = 0; i < COUNT; i++) {
		mine[i] = (i + rank) % 30011;
	}
	EQUAL(MPI_Register_datarep("short", widen, narrow, two_bytes, &calls), MPI_SUCCESS);
	EQUAL(MPI_Register_datarep("native", widen, narrow, two_bytes, &calls), MPI_ERR_DUP_DATAREP);
	MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "short", MPI_INFO_NULL);
	MPI_File_write_ordered(file, mine, COUNT, MPI_INT, IGNORE);
	MPI_File_sync(file);
	MPI_File_get_size(file, &bytes);
	EQUAL(bytes, 2 * COUNT * size);
	MPI_File_iread_at(file, rank * COUNT, back, COUNT, MPI_INT, &request);
	MPI_Wait(&request, IGNORE);
	CHECK(memcmp(back, mine, sizeof mine) == 0 && calls > 1);
	MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
	EQUAL(MPI_File_write(file, mine, 1, MPI_FLOAT, IGNORE), MPI_ERR_CONVERSION);
	MPI_File_close(&file);
}
