package muster_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/muster-mpi/muster/"

// layers runs from the top down. A package may import those of its own layer and of the layers below.
var layers = [][]string{
	{"cmd", "examples", "internal/testenv"},
	{"mpi", "rma", "mpiio", "checkpoint", "pool", "mpitest"},
	{"fabric"},
	{"internal/session"},
	{"internal/dynamic", "internal/tools"},
	{"internal/launch", "internal/pmi", "internal/pmix"},
	{"internal/window", "internal/file", "internal/topoquery"},
	{"internal/comm"},
	{"internal/partitioned", "internal/bootstrap", "internal/audit"},
	{"internal/rank"},
	{"internal/coll", "internal/route"},
	{"internal/ulfm"},
	{"internal/diagnose", "internal/explore", "internal/trace"},
	{"internal/topo"},
	{"internal/group", "internal/cid", "internal/bsend", "internal/memory"},
	{"internal/p2p"},
	{"internal/transport"},
	{"internal/proc"},
	{"internal/request", "internal/progress"},
	{"internal/fastpath"},
	{"internal/option", "internal/attr", "internal/info"},
	{"internal/datatype", "internal/reduce", "internal/exact"},
	{"internal/wire"},
	{"internal/errclass", "internal/param", "internal/host", "internal/vector", "internal/codec", "internal/bufpool", "internal/raw", "internal/release"},
}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(folders []string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path+"/", module+folder+"/") })
	})
}

func TestImportsRunDownTheLayers(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-f", "{{if .GoFiles}}{{.ImportPath}} {{join .Imports \" \"}}{{end}}", "./...")
	output, err := list.Output()
	if err != nil || len(output) == 0 {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(output)) {
		paths := strings.Fields(line)
		layer := layerOf(paths[0])
		if layer < 0 {
			t.Errorf("%s is in no layer", paths[0])
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module) && layerOf(imported) < layer {
				t.Errorf("%s imports %s, which is above it", paths[0], imported)
			}
		}
	}
}
