package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const fortranLibrary = "mpifort_abi"

// A fortranBuild is the compiler that built the modules, which no other can read, and the flags that programs need.
type fortranBuild struct{ compiler, flags []string }

// readFortranBuild reads the variables that make has put in the file for pkg-config.
func readFortranBuild(libDir string) (fortranBuild, error) {
	path := filepath.Join(libDir, "pkgconfig", "muster-fort.pc")
	text, err := os.ReadFile(path)
	if err != nil {
		return fortranBuild{}, fmt.Errorf("the Fortran modules are not installed: %w", err)
	}
	variables := map[string][]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, "=")
		variables[name] = strings.Fields(value)
	}
	if len(variables["fc"]) == 0 {
		return fortranBuild{}, fmt.Errorf("%s names no compiler in its line fc=", path)
	}
	return fortranBuild{variables["fc"], variables["fcflags"]}, nil
}
