package testenv

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"
)

const asProgram = "RUN_TEST_BINARY_AS_PROGRAM"

// Main is the TestMain of a package whose tests use Program.
func Main(m *testing.M, main func()) {
	if os.Getenv(asProgram) == "" {
		os.Exit(m.Run())
	}
	main()
	os.Exit(0)
}

// Program returns a command that runs the main function that Main was given, which saves building it.
func Program(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, os.Args[0], args...)
	command.Env = append(os.Environ(), asProgram+"=1", "GORACE=atexit_sleep_ms=0")
	return command
}
