package docs_test

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/muster-mpi/muster"

var packages = []string{"mpi", "rma", "mpiio", "checkpoint", "pool", "mpitest"}

// goNames returns the exported names as mpi.Send, and the methods and fields as both mpi.Comm.Rank and Comm.Rank.
func goNames(t *testing.T) map[string]bool {
	watchSources(t)
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}")
	for _, folder := range packages {
		list.Args = append(list.Args, "../"+folder)
	}
	listing, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(captures(path+` (.*)`, string(listing))[0])
	})
	names := map[string]bool{}
	for _, folder := range packages {
		pkg, err := imports.Import(module + "/" + folder)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			names[folder+"."+name] = true
			for _, member := range members(pkg.Scope().Lookup(name)) {
				names[name+"."+member], names[folder+"."+name+"."+member] = true, true
			}
		}
	}
	return names
}

func members(object types.Object) (names []string) {
	if _, isType := object.(*types.TypeName); !isType {
		return nil
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		names = append(names, method.Obj().Name())
	}
	if fields, ok := object.Type().Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			names = append(names, field.Name())
		}
	}
	return names
}

// column returns the names in one column of the tables of names.md. A collective gives its three forms.
func column(t *testing.T, index int, persistent string) (names []string) {
	for section := range strings.SplitSeq(read(t, "names.md"), "\n## ") {
		for _, row := range captures(`(?m)^\|(.*)`, section) {
			for _, name := range captures("`(.*?)`", strings.Split(row, "|")[index]) {
				names = append(names, name)
				if strings.HasPrefix(section, "Collectives") {
					at := strings.LastIndex(name, ".") + 1
					names = append(names, name[:at]+"I"+strings.ToLower(name[at:at+1])+name[at+1:], name+persistent)
				}
			}
		}
	}
	return names
}

func TestGoNamesThatPagesGiveExist(t *testing.T) {
	exported := goNames(t)
	for _, name := range column(t, 1, "Init") {
		if !exported[name] {
			t.Errorf("names.md: there is no %s", name)
		}
	}
	qualified := `\b((?:` + strings.Join(packages, "|") + `|Comm|Session|Status)\.[A-Z]\w*)`
	for _, page := range pages(t) {
		for _, name := range captures(`(?:^|[^.])`+qualified, read(t, page)) {
			if !exported[name] {
				t.Errorf("%s: there is no %s", page, name)
			}
		}
	}
}

func TestTableOfNamesAccountsForEveryCFunction(t *testing.T) {
	header := read(t, "../cmd/libmpi/include/mpi.h")
	declared := captures(`\b(MPIX?_\w+)`, header)
	unlisted := captures(`\bP(MPIX?_\w+?)(?:_c)?\(`, header)
	if len(unlisted) < 664 {
		t.Fatalf("found only %d functions in mpi.h", len(unlisted))
	}
	for _, pattern := range column(t, 0, "_init") {
		if !strings.HasPrefix(pattern, "MPIX_") {
			pattern = "MPI_" + pattern
		}
		matches := func(name string) bool {
			matched, _ := path.Match(pattern, name)
			return matched
		}
		if !slices.ContainsFunc(declared, matches) {
			t.Errorf("mpi.h has no %s", pattern)
		}
		unlisted = slices.DeleteFunc(unlisted, matches)
	}
	if len(unlisted) > 0 {
		t.Errorf("names.md lacks %v", unlisted)
	}
}
