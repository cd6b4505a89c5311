package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/muster-mpi/muster/internal/param"
)

// findProgram returns the absolute path of an app's executable, or of the Go source to build it from.
func findProgram(app App, folders []string) (path string, isSource bool, err error) {
	name := app.Argv[0]
	var installed []string
	nearby := []string{name}
	if !filepath.IsAbs(name) {
		nearby = []string{filepath.Join(app.Dir, name), name}
	}
	if !strings.Contains(name, "/") {
		for _, folder := range folders {
			installed = append(installed, filepath.Join(folder, name))
		}
	}
	code, cause := codeNotFound, "no such file or program"
	for i, candidate := range append(installed, nearby...) {
		info, err := os.Stat(candidate)
		path, _ = filepath.Abs(candidate)
		if errors.Is(err, fs.ErrPermission) && i >= len(installed) {
			code, cause = codeNotExecutable, "permission denied"
		}
		switch {
		case err != nil || name == "":
		case i >= len(installed) && (info.IsDir() || filepath.Ext(name) == ".go"):
			return path, true, nil
		case info.IsDir():
		case info.Mode()&0o111 != 0:
			return path, false, nil
		default:
			code, cause = codeNotExecutable, "the file is not executable"
		}
	}
	return "", false, failure(code, "cannot run %s: %s", name, cause)
}

// searchPath returns the app's own folders, then those of the PATH that its ranks get on top of environ.
func (a App) searchPath(environ []string) []string {
	path := ""
	for _, pair := range slices.Concat(environ, a.Env) {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			path = value
		}
	}
	return append(a.Path[:len(a.Path):len(a.Path)], filepath.SplitList(path)...)
}

// programs finds the executables of a job on this machine, and builds those in Go source.
type programs struct {
	apps           []App
	compilerOutput io.Writer
	portable       bool // the job has other hosts, which may lack this machine's libraries

	mu sync.Mutex
	builder
}

func (p *programs) locate(app int) (path string, isSource bool, err error) {
	return findProgram(p.apps[app], p.apps[app].searchPath(os.Environ()))
}

func (p *programs) isHere(app int) bool {
	_, _, err := p.locate(app)
	return err == nil
}

func (p *programs) isSource(app int) bool {
	_, isSource, _ := p.locate(app)
	return isSource
}

// isBuiltFor reports whether platformOf finds an app to be an executable for a platform.
func (p *programs) isBuiltFor(app int, platform string, platformOf func(path string) string) bool {
	path, _, _ := p.locate(app)
	return platformOf != nil && platformOf(path) == platform
}

// checkBuildFlags refuses flags that would have no effect: a user who gives -race takes silence for a clean result.
func checkBuildFlags(apps []App) error {
	p, unused := programs{apps: apps}, error(nil)
	for i, app := range apps {
		switch {
		case len(app.BuildFlags) == 0:
		case p.isSource(i):
			return nil
		case p.isHere(i):
			unused = fmt.Errorf("cannot build %s with %s: it is an executable, not Go source", app.Argv[0], app.BuildFlags[0])
		}
	}
	return unused
}

// find returns an app's executable, which it builds for a platform if the app is Go source.
func (p *programs) find(ctx context.Context, app int, platform string) (string, error) {
	path, isSource, err := p.locate(app)
	if !isSource {
		return path, err
	}
	var env []string
	flags, cgo := p.apps[app].BuildFlags, "0"
	if slices.Contains(flags, "-race") {
		cgo = "1"
	}
	if p.portable {
		goos, goarch, _ := strings.Cut(platform, "/")
		env = []string{"GOOS=" + goos, "GOARCH=" + goarch, "CGO_ENABLED=" + cmp.Or(os.Getenv("CGO_ENABLED"), cgo)}
	}
	if tags := p.apps[app].fabricTags(ctx); tags != "" {
		env, flags = append(env, "CGO_ENABLED=1"), append(slices.Clip(flags), "-tags="+tags)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.build(ctx, path, flags, env, p.compilerOutput)
}

// A builder compiles Go programs into a folder that lasts as long as the job.
type builder struct {
	folder  string
	remover *exitHook
	built   map[string]func() (string, error) // by source, flags and environment
}

// build compiles a source once, however many hosts need it and whether or not that works.
func (b *builder) build(ctx context.Context, source string, flags, env []string, output io.Writer) (string, error) {
	if err := b.makeFolder(); err != nil {
		return "", fmt.Errorf("cannot build %s: %w", source, err)
	}
	key := fmt.Sprintf("%q %q %q", source, flags, env)
	if b.built[key] == nil {
		executable := filepath.Join(b.folder, strconv.Itoa(len(b.built)), strings.TrimSuffix(filepath.Base(source), ".go"))
		b.built[key] = sync.OnceValues(func() (string, error) { return executable, b.compile(ctx, source, executable, flags, env, output) })
	}
	return b.built[key]()
}

func (b *builder) compile(ctx context.Context, source, executable string, flags, env []string, output io.Writer) error {
	// Building from the source's own folder picks its module, wherever mpirun was started.
	dir, target := source, "."
	if info, err := os.Stat(source); err == nil && !info.IsDir() {
		dir, target = filepath.Dir(source), "./"+filepath.Base(source)
	}
	args := slices.Concat([]string{"build", "-buildmode=exe", "-buildvcs=false"}, flags, []string{"-o", executable, target})
	compiler := exec.CommandContext(ctx, "go", args...)
	compiler.Dir, compiler.Stderr = dir, output
	compiler.Env = slices.Concat(compiler.Environ(), env, []string{"GOTMPDIR=" + b.folder, "TMPDIR=" + b.folder})
	if err := runInGroup(compiler); err != nil {
		return fmt.Errorf("cannot build %s: %w", source, err)
	}
	return nil
}

func (b *builder) makeFolder() error {
	if b.folder != "" {
		return nil
	}
	folder, err := os.MkdirTemp(os.Getenv("GOTMPDIR"), "mpirun-")
	if err != nil {
		return err
	}
	if b.folder, err = filepath.Abs(folder); err != nil {
		return errors.Join(err, os.Remove(folder))
	}
	b.remover, b.built = newExitHook("rm", "-rf", b.folder), map[string]func() (string, error){}
	return nil
}

func (b *builder) cleanUp() {
	if b.folder != "" {
		os.RemoveAll(b.folder)
		b.remover.cancel()
	}
}

// runInGroup runs cmd in a process group that ends with it, or with its context.
func runInGroup(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		return err
	}
	defer killOnClose(cmd.Process.Pid)()
	return cmd.Wait()
}

// fabricTags returns the user's build tags and that of the fabric which an app's ranks will ask for, or "" for no fabric.
func (a App) fabricTags(ctx context.Context) string {
	settings, _ := param.Load(slices.Concat(os.Environ(), a.Env)) // The ranks report a bad setting.
	fabric := param.Transport.In(settings)
	if !slices.Contains(param.Fabrics, fabric) {
		return ""
	}
	output, _ := exec.CommandContext(ctx, "go", "env", "GOFLAGS").Output() // The build reports a missing go.
	tags := fabric
	for _, flag := range append(strings.Fields(string(output)), a.BuildFlags...) {
		if others, ok := strings.CutPrefix(strings.TrimLeft(flag, "-"), "tags="); ok {
			tags = others + "," + fabric
		}
	}
	return tags
}
