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

func TestVariablesOfModuleFilesAreLeftAlone(t *testing.T) {
	for name := range strings.FieldsSeq(`ROOT HOME VERSION DIR PREFIX PATH BIN BINDIR LIB LIBDIR LIB_DIR LIBS INC INCLUDE INCDIR SRC
		BASE BASE_DIR HOME_DIR ROOT_DIR MAN MAN_DIR DOC NAME HOST F77 F90 CFLAGS LDFLAGS COMPILER INSTALL_DIR MODULE PATH_modshare`) {
		if _, err := Load([]string{prefix + name + "=/opt/muster"}); err != nil {
			t.Error(err)
		}
		if _, err := Pair(prefix+name, "1"); !errors.Is(err, errclass.Arg) {
			t.Errorf("a program may set %s: %v", name, err)
		}
	}
}

func TestNearMissIsRefusedWithTheRealName(t *testing.T) {
	for slip, real := range map[string]string{
		"TRANSPROT": "TRANSPORT", "TRANSPORTS": "TRANSPORT", "transport": "TRANSPORT", "TRASNPROT": "TRANSPORT",
		"EAGERLIMIT": "EAGER_LIMIT", "EAGER": "EAGER_LIMIT", "LIMIT_EAGER": "EAGER_LIMIT", "TCP_PORT": "TCP_PORTS",
		"SHH": "SSH", "CHEK": "CHECK", "_CHECK": "CHECK", "ALL_REDUCE": "ALLREDUCE", "cc": "CC",
	} {
		if _, err := Load([]string{prefix + slip + "=1"}); err == nil || !strings.Contains(err.Error(), "mean "+prefix+real+"?") {
			t.Errorf("%s: got %v, want an error that names %s", slip, err, real)
		}
	}
}
