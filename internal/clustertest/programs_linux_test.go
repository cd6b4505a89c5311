package clustertest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv"
)

// prefix is where Muster and the test programs are installed. Every machine sees it, but only the head sees its
// folder "head".
var prefix string

func TestMain(m *testing.M) {
	var err error
	if prefix, err = os.MkdirTemp("", "clustertest-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(prefix)
	m.Run()
}

// programs are the names of the ring program in each language.
var programs = []string{"ring-go", "ring-c"}

var install = sync.OnceValue(func() error {
	// Listing the sources tells go test's cache that the result depends on them.
	for _, folder := range []string{"../../cmd", "../../mpi", ".."} {
		if err := filepath.WalkDir(folder, func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return err
		}
	}
	const script = `
		make -s -C ../.. install PREFIX="$0" BUILD="$0/build"
		"$0/bin/mpicc" -o "$0/bin/ring-c" testdata/ring.c
		CGO_ENABLED=0 go build -o "$0/bin/ring-go" ./testdata/ring
		CGO_ENABLED=0 go build -o "$0/bin/late" ./testdata/late
		mkdir "$0/head"
		cp "$0/bin/mpirun" "$0/bin/ring-go" "$0/head"`
	if output, err := exec.Command("sh", "-ec", script, prefix).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
})

func installed(name string) string { return filepath.Join(prefix, "bin", name) }

// lacking ends a test that cannot run here.
func lacking(t *testing.T, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

func need(t *testing.T, commands ...string) {
	t.Helper()
	testenv.NeedsRoot(t)
	for _, command := range commands {
		if _, err := exec.LookPath(command); err != nil {
			lacking(t, "needs %s, which .ci/cluster installs", command)
		}
	}
}

// wantRing checks the output of a ring whose ranks ran on hosts, in order.
func wantRing(t *testing.T, output string, hosts ...string) {
	t.Helper()
	var want []string
	for rank, host := range hosts {
		want = append(want, fmt.Sprintf("rank %d of %d on %s: sum %d\n", rank, len(hosts), host, len(hosts)*(len(hosts)-1)/2))
	}
	slices.Sort(want)
	if !slices.Equal(slices.Sorted(strings.Lines(output)), want) {
		t.Errorf("got\n%swant\n%s", output, strings.Join(want, ""))
	}
}
