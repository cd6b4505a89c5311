package libmpi

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestPreloadedToolSeesEveryCallOnAFile(t *testing.T) {
	needLibrary(t)
	tool := filepath.Join(t.TempDir(), "tool.so")
	run(t, "cc", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "testdata/file_tool.c", "-ldl", "-o", tool)
	output := run(t, "LD_PRELOAD="+tool, "TOOL_FILE="+filepath.Join(t.TempDir(), "data"), installed("cases"), "use_a_file_of_a_preloaded_tool")
	for call := range strings.FieldsSeq("open fallocate pwritev pwrite preadv ftruncate fstat pread fsync close unlink") {
		expect(t, output, "saw "+call+"\n")
	}
}
