package api_test

import (
	"bytes"
	"encoding/json"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
)

const module = "github.com/muster-mpi/muster/"

// A listing is what go list says of a package.
type listing struct {
	ImportPath, Name, Dir, Export     string
	GoFiles, CgoFiles, IgnoredGoFiles []string
}

// goCommand runs in the module's root.
func goCommand(t *testing.T, args ...string) []byte {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir, command.Stderr = "..", t.Output()
	return must.Get(command.Output())(t)
}

func list(t *testing.T, args ...string) (packages []listing) {
	t.Helper()
	for decoder := json.NewDecoder(bytes.NewReader(goCommand(t, append([]string{"list", "-json"}, args...)...))); decoder.More(); {
		var p listing
		must.Do(t, decoder.Decode(&p))
		packages = append(packages, p)
	}
	return packages
}

// publicPackages returns those that another module can import.
func publicPackages(t *testing.T) (public []listing) {
	t.Helper()
	for _, p := range list(t, "./...") {
		must.Get(os.ReadDir(p.Dir))(t) // go test reuses a result until something that the test itself has read changes.
		if p.Name != "main" && len(p.GoFiles) > 0 && !strings.Contains(p.ImportPath+"/", "/internal/") && !strings.Contains(p.ImportPath, "/cmd/") {
			public = append(public, p)
		}
	}
	return public
}

// typesOf reads the compiler's own account of the packages, which is much quicker than checking their sources.
func typesOf(t *testing.T, packages []listing) (checked []*types.Package) {
	t.Helper()
	args, compiled := []string{"-export"}, map[string]string{}
	for _, p := range packages {
		args = append(args, p.ImportPath)
	}
	for _, p := range list(t, args...) {
		compiled[p.ImportPath] = p.Export
	}
	reader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, p := range packages {
		checked = append(checked, must.Get(reader.Import(p.ImportPath))(t))
	}
	return checked
}
