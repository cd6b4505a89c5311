package param

import (
	"errors"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/errclass"
)

func TestValuesAreReadAsPeopleWriteThem(t *testing.T) {
	for _, text := range []string{"4096", "4K", "4k", "4KiB", " 4 kb\r", "4096B"} {
		values, err := Load([]string{"MUSTER_EAGER_LIMIT=1", "PATH=/bin", "MUSTER_EAGER_LIMIT=" + text, "MUSTER_TRANSPORT=SHM", "MUSTER_CROSS_PROCESS_COPY=No"})
		if err != nil || EagerLimit.In(values) != 4096 || Transport.In(values) != "shm" || CrossProcessCopy.In(values) {
			t.Errorf("%q: got %v, error %v", text, values, err)
		}
	}
	if values, err := Load([]string{"MUSTER_SPIN=5s", "MUSTER_SPIN="}); err != nil || Spin.In(values) != Spin.In(nil) {
		t.Errorf("an empty value is not the default: %v, error %v", values, err)
	}
}

func TestUnknownNamesAndBadValuesAreNamed(t *testing.T) {
	for _, pair := range []string{
		"MUSTER_EAGER_LIMT=4K", "MUSTER_EAGER_LIMIT=1M", "MUSTER_EAGER_LIMIT=-1", "MUSTER_UNEXPECTED_LIMIT=99999999999999G",
		"MUSTER_TRANSPORT=pigeon", "MUSTER_SPIN=fast", "MUSTER_CROSS_PROCESS_COPY=maybe",
	} {
		name, _, _ := strings.Cut(pair, "=")
		if _, err := Load([]string{pair}); !errors.Is(err, errclass.Arg) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got error %v", pair, err)
		}
	}
}
