package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGeneratedFilesAreUpToDate(t *testing.T) {
	const dir = ".."
	files, err := generate(dir)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != want {
			t.Errorf("%s is stale: run go generate ./cmd/libmpi (%v)", name, err)
		}
	}
}

func TestMistakesInARowOrItsFunctionAreNamed(t *testing.T) {
	for _, c := range []struct {
		row  string
		has  goFunc
		want string
	}{
		{"int MPI_Try(int)", goFunc{}, `bad parameter "int"`},
		{"MPI_Try(int n:rank)", goFunc{}, "no prototype"},
		{"int MPI_Try(MPI_Comm comm)", goFunc{params: []string{"string"}}, `no conversion takes "MPI_Comm comm"`},
		{"int MPI_Try(int n)", goFunc{}, "n needs a kind"},
		{"int MPI_Try(int n:colour)", goFunc{}, `n has the unknown kind "colour"`},
		{"int MPI_Try(MPI_Aint n:rank)", goFunc{}, "n is of type MPI_Aint, which no rank is"},
		{"int MPI_Try(MPI_Comm comm:rank)", goFunc{}, "comm has a type that speaks for itself"},
		{"int MPI_Try(int *n:rank)", goFunc{}, "n needs a direction"},
		{"int MPI_Try(out const int *n:rank)", goFunc{}, "n cannot be written"},
		{"int MPI_Try(async int n:rank)", goFunc{}, "n is async, but no pointer"},
		{"int MPI_Try(const int ranks[n]:rank)", goFunc{}, "the length of ranks is no parameter"},
		{"int MPI_Try(in int *n:rank)", goFunc{results: []string{"int"}}, "n is in, but gets the result int"},
		{"int MPI_Try(int n:length, out int ranks[n]:rank)", goFunc{params: []string{"[]int"}}, "ranks is written, but []int is a copy"},
		{"int MPI_Try()", goFunc{results: []string{"int"}}, "nothing for the parameters [] and the results [int]"},
		{"int MPI_Tried()", goFunc{}, "MPI_Tried has no Go function Tried"},
		{"", goFunc{}, "no row of functions.txt leads to the exported [Try]"},
	} {
		functions, err := parseFunctions(c.row)
		if err == nil {
			_, err = adapters(functions, map[string]goFunc{"Try": c.has})
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.row, err, c.want)
		}
	}
}
