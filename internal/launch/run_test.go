package launch

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/pmi"
)

// TestMain lets the test binary stand in for an MPI program. Its arguments are the steps that it takes.
func TestMain(m *testing.M) {
	if os.Getenv("LAUNCH_TEST_RANK") == "" {
		os.Exit(m.Run())
	}
	var client *pmi.Client
	for _, step := range os.Args[1:] {
		var err error
		var code int
		switch step {
		case "init":
			client, err = pmi.Connect(os.Getenv)
		case "barrier":
			err = client.Barrier()
		case "finalize":
			err = client.Finalize()
		case "hang":
			time.Sleep(time.Minute)
		case "listen": // until one rank has died
			control, heard := pmi.WatchLauncher(controlFD), make(chan string, 8)
			control.OnDeath(func(rank int, how string) { heard <- fmt.Sprint("heard of ", rank, ": ", how) })
			err = control.Send(pmi.FrameListening, nil)
			fmt.Println(<-heard)
		case "report":
			fmt.Println("rank", client.Rank(), "of", client.Size(), "app", client.AppNum())
		case "digest":
			time.Sleep(100 * time.Millisecond)
			input, _ := io.ReadAll(os.Stdin)
			fmt.Printf("%d %x\n", len(input), sha256.Sum256(input))
		default:
			_, err = fmt.Sscanf(step, "abort=%d", &code)
			client.Abort(code)
		}
		if err != nil {
			panic(err)
		}
	}
	os.Exit(0)
}

func ranks(count int, steps string) App {
	self, _ := os.Executable()
	return App{
		Argv: append([]string{self}, strings.Fields(steps)...), Count: count,
		Env: []string{"LAUNCH_TEST_RANK=1", "GORACE=atexit_sleep_ms=0"},
	}
}

func shell(count int, script string) App {
	return App{Argv: []string{"sh", "-c", script}, Count: count}
}

// run returns the job's output lines in sorted order.
func run(t *testing.T, job Job) ([]string, error) {
	t.Helper()
	var output bytes.Buffer
	job.Stdout, job.Stderr, job.Timeout = &output, &output, 30*time.Second
	err := Run(t.Context(), job)
	return slices.Sorted(strings.Lines(output.String())), err
}

func TestJobsRunSideBySideAndRanksOutliveFinalize(t *testing.T) {
	t.Parallel()
	const steps = "init barrier finalize report"
	want := []string{"rank 0 of 3 app 0\n", "rank 1 of 3 app 1\n", "rank 2 of 3 app 1\n"}
	var jobs sync.WaitGroup
	for range 4 {
		jobs.Go(func() {
			if got, err := run(t, Job{Apps: []App{ranks(1, steps), ranks(2, steps)}}); err != nil || !slices.Equal(got, want) {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
	jobs.Wait()
}

func TestFirstFailureGivesTheCodeAndNamesItsRank(t *testing.T) {
	t.Parallel()
	waiter, sleeper := ranks(1, "init barrier hang"), shell(1, "exec sleep 60")
	for _, c := range []struct {
		bystander, culprit App
		code               int
		cause              string
	}{
		{sleeper, shell(1, "exit 3"), 3, "exited with code 3"},
		{sleeper, shell(1, "kill -KILL $$"), 137, "SIGKILL"},
		{waiter, ranks(1, "init abort=42 hang"), 42, "aborted the job with code 42"},
		{waiter, ranks(1, "init abort=42"), 42, "aborted the job with code 42"},
		{waiter, ranks(1, "init abort=256"), 1, "aborted the job with code 256"},
		{waiter, ranks(1, "init abort=0"), 0, "aborted the job with code 0"},
		{waiter, ranks(1, "init barrier"), 1, "without finalizing"},
		{waiter, ranks(1, "init finalize"), 1, "rank 0 still needs it"},
		{waiter, shell(1, "exit 0"), 1, "without initializing"},
		{waiter, shell(1, "sleep 0.3"), 1, "without initializing"},
		{sleeper, shell(1, `bash -c 'echo cmd=dance >&$PMI_FD'; exec sleep 60`), 1, "broke the PMI protocol"},
	} {
		_, err := run(t, Job{Apps: []App{c.bystander, c.culprit}})
		message := fmt.Sprint(err)
		if ExitCode(err) != c.code || !strings.HasPrefix(message, "rank 1 ") || !strings.Contains(message, c.cause) {
			t.Errorf("%q: got code %d, %v", c.culprit.Argv[1:], ExitCode(err), err)
		}
	}
}

func TestLargeInputReachesASlowRankZeroAndNoOther(t *testing.T) {
	t.Parallel()
	input := make([]byte, 10_000_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input)
	got, err := run(t, Job{
		Apps: []App{ranks(2, "digest")}, Stdin: bytes.NewReader(input),
		Tag: func(from Origin) string { return fmt.Sprint(from.Rank, ": ") },
	})
	want := []string{fmt.Sprintf("0: 10000000 %x\n", sha256.Sum256(input)), fmt.Sprintf("1: 0 %x\n", sha256.Sum256(nil))}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLinesOfManyRanksStayWhole(t *testing.T) {
	t.Parallel()
	// awk writes to a pipe in blocks that end mid-line.
	got, err := run(t, Job{Apps: []App{
		shell(4, `awk -v r=$PMI_RANK 'BEGIN { for (i = 0; i < 2000; i++) printf "%d %04d %0999d\n", r, i, r }'`),
	}})
	if err != nil || len(got) != 8000 {
		t.Fatalf("got %d lines, %v", len(got), err)
	}
	for i, line := range got {
		if line != fmt.Sprintf("%d %04d %0999d\n", i/2000, i%2000, i/2000) {
			t.Fatalf("line %d is %q", i, line)
		}
	}
}

func TestPromptShowsBeforeItsLineEndsAndIsTaggedOnce(t *testing.T) {
	t.Parallel()
	input, keyboard := io.Pipe()
	screen, output := io.Pipe()
	defer keyboard.Close()
	go func() {
		output.CloseWithError(Run(t.Context(), Job{
			Apps:  []App{shell(1, `printf 'name? '; read -r name; echo "hi $name"; echo bye`)},
			Stdin: input, Stdout: output, Timeout: 30 * time.Second, Tag: func(Origin) string { return "> " },
		}))
	}()
	shown := bufio.NewReader(screen)
	prompt, err := shown.ReadString('?')
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintln(keyboard, "Ada")
	if rest, err := io.ReadAll(shown); err != nil || prompt+string(rest) != "> name? hi Ada\n> bye\n" {
		t.Errorf("got %q, %v", prompt+string(rest), err)
	}
}

// writerFunc is a writer that does something else.
type writerFunc func() error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f() }

func TestUnwritableOutputFailsTheJob(t *testing.T) {
	t.Parallel()
	full := errors.New("disk full")
	err := Run(t.Context(), Job{Apps: []App{shell(1, "echo a")}, Stdout: writerFunc(func() error { return full })})
	if !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}

func TestCancelEndsAJobWhoseOutputNobodyReads(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stuck := writerFunc(func() error {
		cancel()
		<-t.Context().Done()
		return nil
	})
	if err := Run(ctx, Job{Apps: []App{shell(2, "exec yes")}, Stdout: stuck}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
