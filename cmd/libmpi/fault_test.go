package libmpi

import (
	"strings"
	"testing"
)

func TestOnlyAFaultTolerantJobOutlivesARank(t *testing.T) {
	needLibrary(t)
	expect(t, run(t, job("3", "--with-ft", "ulfm", installed("cases"), "survivors")...),
		"rank 0 has the sum 2", "rank 2 has the sum 2", "rank 1 .*SIGKILL")
	if output, status := try(t, job("3", installed("cases"), "survivors")...); status != 128+9 || strings.Contains(output, "sum") {
		t.Errorf("without the flag, the exit status is %d:\n%s", status, output)
	}
}
