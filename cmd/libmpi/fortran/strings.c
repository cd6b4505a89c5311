// Fortran's strings, which are padded with blanks.

#include <string.h>

#include "binding.h"

static size_t trimmed_length(const char *string, size_t length) {
	while (length > 0 && string[length - 1] == ' ') {
		length--;
	}
	return length;
}

char *muster_string(struct call *call, const char *string, size_t length, bool keep_indent) {
	length = trimmed_length(string, length);
	while (!keep_indent && length > 0 && *string == ' ') {
		string++;
		length--;
	}
	char *copy = muster_scratch(call, length + 1);
	if (copy != NULL) {
		memcpy(copy, string, length);
		copy[length] = '\0';
	}
	return copy;
}

// A null pointer follows the last string.
char **muster_strings(struct call *call, const char *first, size_t length, size_t step, MPI_Count n) {
	n = n < 0 ? 0 : n;
	char **strings = muster_scratch(call, (n + 1) * sizeof *strings);
	for (MPI_Count i = 0; strings != NULL && i <= n; i++) {
		strings[i] = i < n ? muster_string(call, first + i * step * length, length, false) : NULL;
	}
	return strings;
}

// A blank string ends the arguments.
char **muster_argv(struct call *call, const char *first, size_t length, size_t step) {
	if (IS_ARGV_NULL(first)) {
		return MPI_ARGV_NULL;
	}
	MPI_Count n = 0;
	while (trimmed_length(first + n * step * length, length) > 0) {
		n++;
	}
	return muster_strings(call, first, length, step, n);
}

// Each row of the matrix has the arguments of one command.
char ***muster_argvs(struct call *call, const char *first, size_t length, MPI_Count n) {
	if (IS_ARGVS_NULL(first) || n <= 0) {
		return MPI_ARGVS_NULL;
	}
	char ***argvs = muster_scratch(call, n * sizeof *argvs);
	for (MPI_Count i = 0; argvs != NULL && i < n; i++) {
		argvs[i] = muster_argv(call, first + i * length, length, n);
	}
	return argvs;
}

void muster_put_string(char *string, size_t length, const char *from) {
	size_t used = strnlen(from, length);
	memcpy(string, from, used);
	memset(string + used, ' ', length - used);
}
