package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/release"
)

// A language says how the compiler and its flags are chosen.
type language struct {
	name          string
	option        string // MPICH's, which outranks every variable
	setting       *param.Setting[string]
	variables     []string // the other wrappers' names for the setting
	flagsVariable string
}

var (
	languageC       = language{"C", "-cc", param.CCompiler, []string{"OMPI_CC", "OMPI_MPICC", "MPICH_CC"}, "OMPI_CFLAGS"}
	languageFortran = language{"Fortran", "-fc", param.FortranCompiler,
		[]string{"OMPI_FC", "OMPI_MPIFC", "MPICH_FC", "OMPI_F77", "MPICH_F77", "MPICH_F90"}, "OMPI_FCFLAGS"}
	languageCXX = language{"C++", "-cxx", param.CXXCompiler, []string{"OMPI_CXX", "OMPI_MPICXX", "MPICH_CXX"}, "OMPI_CXXFLAGS"}
)

// olderOptions has the language of each of MPICH's other names for its option.
var olderOptions = map[string]string{"-CC": "C++", "-f77": "Fortran", "-f90": "Fortran"}

const library = "mpi_abi"

type wrapper struct {
	name                    string
	language                language
	compiler                []string
	compilerFrom            string // the variable or option that chose it
	compileFlags, linkFlags []string
	languageFlags           []string // for both compiling and linking, such as -fopenmp
}

func newWrapper(name, prefix string, getenv func(string) string) (*wrapper, error) {
	w, libDir := &wrapper{name: name, language: languageC}, filepath.Join(prefix, "lib")
	if strings.Contains(name, "cxx") || strings.Contains(name, "++") || strings.Contains(name, "CC") {
		w.language = languageCXX
	}
	if strings.Contains(name, "mpif") {
		w.language = languageFortran
	}
	words := func(variable string) []string { return strings.Fields(getenv(variable)) }
	setting := w.language.setting
	w.compiler, w.compilerFrom = []string{setting.In(param.Values{})}, setting.Name
	libraries := []string{"-l" + library}
	var ownFlags []string
	if w.language.name == languageFortran.name {
		build, err := readFortranBuild(libDir)
		if err != nil {
			return nil, err
		}
		w.compiler, ownFlags, libraries = build.compiler, build.flags, []string{"-l" + fortranLibrary, "-l" + library}
	}
	for _, variable := range slices.Concat([]string{setting.Name}, w.language.variables) {
		if compiler := words(variable); len(compiler) > 0 {
			w.compiler, w.compilerFrom = compiler, variable
			break
		}
	}
	// Open MPI's variables replace its own flags. Here they follow ours, so that they cannot bring in another MPI.
	w.languageFlags = words(w.language.flagsVariable)
	w.compileFlags = slices.Concat([]string{"-I" + filepath.Join(prefix, "include")}, ownFlags, words("OMPI_CPPFLAGS"))
	// The new tags give a run path that LD_LIBRARY_PATH overrides, so the program can run on another MPI library.
	w.linkFlags = slices.Concat([]string{"-L" + libDir, "-Wl,-rpath," + libDir, "-Wl,--enable-new-dtags"},
		words("OMPI_LDFLAGS"), libraries, words("OMPI_LIBS"))
	return w, nil
}

// interpret returns what to print, and then the command to run, if any.
func (w *wrapper) interpret(args []string) (output string, command []string, err error) {
	var passed []string
	var query string
	links, show, echo := true, false, false
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if strings.HasPrefix(arg, "--show") {
			arg = arg[1:]
		}
		switch option, value, hasValue := strings.Cut(arg, "="); {
		case hasValue && (option == w.language.option || olderOptions[option] == w.language.name):
			w.compiler, w.compilerFrom = strings.Fields(value), option
			if len(w.compiler) == 0 {
				return "", nil, fmt.Errorf("%s names no compiler", arg)
			}
		case hasValue && (option == "-config" || option == "-profile"):
			return "", nil, fmt.Errorf("%s: Muster has none of MPICH's configuration files; give the flags and libraries themselves", arg)
		case arg == "-static-mpi":
			return "", nil, fmt.Errorf("%s: Muster has only a shared library", arg)
		case arg == "-mpi-abi", arg == "-mpi_abi", arg == "-nativelinking": // They ask for what is always so.
		case strings.HasPrefix(arg, "-showme:"), arg == "-show-compile-info", arg == "-show-link-info", arg == "-help":
			query = arg
		case slices.Contains([]string{"-show", "-showme", "-link-info", "-link_info"}, arg):
			show = true
		case arg == "-compile-info", arg == "-compile_info":
			show, links = true, false
		case arg == "-echo":
			echo = true
		case slices.Contains([]string{"-o", "-Xlinker", "-Xassembler", "-Xpreprocessor", "-Xclang"}, arg) && i+1 < len(args):
			passed = append(passed, arg, args[i+1]) // The linker's -E, for one, is not the compiler's.
			i++
		default:
			passed = append(passed, args[i])
			links = links && !slices.Contains([]string{"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"}, arg)
		}
	}
	if query != "" {
		output, err = w.answer(query)
		return output, nil, err
	}
	if slices.Equal(passed, []string{"-v"}) { // With a library to link, the compiler would look for main.
		output, links = w.version(), false
	}
	command = slices.Concat(w.compiler, w.compileFlags, w.languageFlags, passed)
	if links {
		command = append(command, w.linkFlags...)
	}
	switch {
	case show:
		return quoted(command), nil, nil
	case echo:
		return quoted(command), command, nil
	}
	return output, command, nil
}

func (w *wrapper) answer(query string) (string, error) {
	switch query {
	case "-showme:command":
		return quoted(w.compiler), nil
	case "-showme:compile", "-show-compile-info":
		return quoted(slices.Concat(w.compileFlags, w.languageFlags)), nil
	case "-showme:link", "-show-link-info":
		return quoted(slices.Concat(w.languageFlags, w.linkFlags)), nil
	case "-showme:incdirs":
		return quoted(valuesOf("-I", w.compileFlags)), nil
	case "-showme:libdirs":
		return quoted(valuesOf("-L", w.linkFlags)), nil
	case "-showme:libs":
		return quoted(valuesOf("-l", w.linkFlags)), nil
	case "-showme:version":
		return w.version(), nil
	case "-showme:help", "-help":
		return w.usage(), nil
	}
	return "", fmt.Errorf("unknown query %s (-showme:help lists them)", query)
}

func valuesOf(option string, flags []string) (values []string) {
	for _, flag := range flags {
		if value, ok := strings.CutPrefix(flag, option); ok && value != "" {
			values = append(values, value)
		}
	}
	return values
}

// version starts with the standard's, as muster.pc gives it. Meson takes the first number of three parts.
func (w *wrapper) version() string {
	return fmt.Sprintf("%s: MPI 5.0.0, Muster %s (Language: %s)", w.name, release.Version, w.language.name)
}

const usage = `Usage: %[1]s [ARGUMENTS OF THE COMPILER]

Runs %[2]s with the flags for Muster's headers and libraries.
The first of these that is set names another compiler: %[3]s.
OMPI_CPPFLAGS, %[4]s, OMPI_LDFLAGS and OMPI_LIBS add flags.

  -show, -showme, -link_info            print the command instead of running it
  -compile_info                         print the command, without the flags for linking
  -echo                                 print the command and run it
  -showme:compile, -show-compile-info   print the flags for compiling
  -showme:link, -show-link-info         print the flags for linking
  -showme:command                       print the compiler
  -showme:incdirs                       print the folder of the header
  -showme:libdirs                       print the folder of the library
  -showme:libs                          print the name of the library
  -showme:version                       print Muster's version; -v alone adds the compiler's
  -showme:help, -help                   print this text`

func (w *wrapper) usage() string {
	l := w.language
	sources := slices.Concat([]string{l.option + "=COMPILER", l.setting.Name}, l.variables)
	return fmt.Sprintf(usage, w.name, quoted(w.compiler), strings.Join(sources, ", "), l.flagsVariable)
}
