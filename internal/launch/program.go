package launch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// findProgram returns the absolute path of an app's executable, or of the Go source to build it from.
func findProgram(app App) (path string, isSource bool, err error) {
	name := app.Argv[0]
	var installed []string
	nearby := []string{name}
	if !filepath.IsAbs(name) {
		nearby = []string{filepath.Join(app.Dir, name), name}
	}
	if !strings.Contains(name, "/") {
		for _, folder := range app.searchPath() {
			installed = append(installed, filepath.Join(folder, name))
		}
	}
	code, cause := codeNotFound, "no such file or program"
	for i, candidate := range append(installed, nearby...) {
		info, err := os.Stat(candidate)
		if path, _ = filepath.Abs(candidate); errors.Is(err, fs.ErrPermission) && i >= len(installed) {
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

// searchPath returns the app's own folders, then those of the PATH that its ranks get.
func (a App) searchPath() []string {
	path := os.Getenv("PATH")
	for _, pair := range a.Env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			path = value
		}
	}
	return append(a.Path[:len(a.Path):len(a.Path)], filepath.SplitList(path)...)
}

// A builder compiles Go programs into a folder that lasts as long as the job.
type builder struct {
	folder  string
	remover *standby
	built   map[string]string // executables by source
}

func (b *builder) build(ctx context.Context, job Job, source string) (string, error) {
	if executable, ok := b.built[source]; ok {
		return executable, nil
	}
	if err := b.makeFolder(); err != nil {
		return "", fmt.Errorf("cannot build %s: %w", source, err)
	}
	// Building from the source's own folder picks its module, wherever mpirun was started.
	dir, target := source, "."
	if info, err := os.Stat(source); err == nil && !info.IsDir() {
		dir, target = filepath.Dir(source), "./"+filepath.Base(source)
	}
	name := strings.TrimSuffix(filepath.Base(source), ".go")
	executable := filepath.Join(b.folder, strconv.Itoa(len(b.built)), name)
	compiler := exec.Command("go", "build", "-buildmode=exe", "-buildvcs=false", "-o", executable, target)
	compiler.Dir, compiler.Stderr = dir, job.Stderr
	compiler.Env = append(compiler.Environ(), "GOTMPDIR="+b.folder, "TMPDIR="+b.folder)
	if err := runUntilInterrupted(ctx, compiler, job.Signals); err != nil {
		return "", fmt.Errorf("cannot build %s: %w", source, err)
	}
	b.built[source] = executable
	return executable, nil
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
	b.remover, b.built = onDeath("rm", "-rf", b.folder), map[string]string{}
	return nil
}

func (b *builder) cleanUp() {
	if b.folder != "" {
		os.RemoveAll(b.folder)
		b.remover.dismiss()
	}
}

// runUntilInterrupted runs cmd in a process group that ends with it.
func runUntilInterrupted(ctx context.Context, cmd *exec.Cmd, signals <-chan os.Signal) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer tether(cmd.Process.Pid)()
	var result error
	done := make(chan struct{})
	go func() {
		result = cmd.Wait()
		close(done)
	}()
	var interruption error
	for interruption == nil {
		select {
		case <-done:
			return result
		case <-ctx.Done():
			interruption = context.Cause(ctx)
		case received := <-signals:
			interruption = interruptedBy(received.(syscall.Signal))
		}
	}
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	<-done
	return interruption
}
