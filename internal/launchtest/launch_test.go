// Package launchtest_test tests mpi.Launch, which needs a test binary that can be a program.
package launchtest_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/testenv"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
)

func TestMain(m *testing.M) { testenv.Main(m, func() { programs[os.Args[1]](context.Background()) }) }

func printSize(world *mpi.Comm) error {
	if world.Rank() == 0 {
		fmt.Println("size", world.Size())
	}
	return nil
}

// lastRank runs f at the last rank, while the others wait for it.
func lastRank(f func(*mpi.Comm) error) func(context.Context) {
	return func(ctx context.Context) {
		fmt.Println("returned:", mpi.Launch(ctx, 3, func(world *mpi.Comm) error {
			if world.Rank() == 2 {
				return f(world)
			}
			return world.Barrier()
		}))
	}
}

var programs = map[string]func(context.Context){
	"success": lastRank((*mpi.Comm).Barrier),
	"error":   lastRank(func(*mpi.Comm) error { return errors.New("no input") }),
	"panic":   lastRank(func(*mpi.Comm) error { panic("out of luck") }),
	"exit":    lastRank(func(*mpi.Comm) error { os.Exit(3); return nil }),
	"revoke": lastRank(func(world *mpi.Comm) error {
		err := world.Revoke()
		time.Sleep(20 * time.Millisecond)
		return errors.Join(err, errors.New("the real cause"))
	}),
	"size": func(ctx context.Context) { fmt.Println("returned:", mpi.Launch(ctx, 3, printSize)) },
	"loop": func(ctx context.Context) {
		var results []error
		for _, n := range []int{1, 2, 3, 2} {
			results = append(results, mpi.Launch(ctx, n, func(world *mpi.Comm) error {
				if world.Rank() == 2 {
					return errors.New("too many")
				}
				if world.Rank() == 0 && n < 3 {
					fmt.Println(n, world.Size(), results)
				}
				return nil
			}))
		}
	},
	"strays": func(ctx context.Context) {
		if os.Getenv("PMI_FD") == "" {
			fmt.Println("returned:", mpi.Launch(ctx, 2, printSize))
		}
	},
	"input": func(ctx context.Context) {
		_ = mpi.Launch(ctx, 2, func(*mpi.Comm) error { return must.Err(io.Copy(os.Stdout, os.Stdin)) })
	},
	"timeout": func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		fmt.Println("timed out:", errors.Is(mpi.Launch(ctx, 2, sleep), context.DeadlineExceeded))
	},
	"stopped": func(ctx context.Context) {
		ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
		defer stop()
		err := mpi.Launch(ctx, 1, func(*mpi.Comm) error {
			fmt.Println("ready")
			<-ctx.Done()
			return ctx.Err()
		}, mpi.Setting("MUSTER_KILL_GRACE", "20s"))
		fmt.Println("cancelled:", errors.Is(err, context.Canceled))
	},
	"sleep": func(ctx context.Context) {
		_ = mpi.Launch(ctx, 2, func(world *mpi.Comm) error {
			fmt.Println(os.Getpid())
			return sleep(world)
		})
	},
	"bad setting": func(ctx context.Context) { fmt.Println(mpi.Launch(ctx, 2, sleep, mpi.Setting("MUSTER_SPIN", "long"))) },
}

func sleep(*mpi.Comm) error {
	time.Sleep(time.Minute)
	return nil
}

func TestCallerLivesOnAndLearnsTheResult(t *testing.T) {
	for program, want := range map[string]string{
		"success":     "returned: <nil>\n",
		"error":       "returned: Launch: rank 2: no input\n",
		"panic":       "returned: Launch: rank 2: panic: out of luck\n",
		"exit":        "returned: Launch: rank 2 (launchtest.test) exited with code 3\n",
		"revoke":      "returned: Launch: rank 2: the real cause\n",
		"loop":        "1 1 []\n2 2 [<nil>]\n2 2 [<nil> <nil> Launch: rank 2: too many]\n",
		"strays":      "returned: Launch: the copies ended before they came to this call",
		"input":       "some input\n",
		"timeout":     "timed out: true\n",
		"bad setting": "Launch: setting MUSTER_SPIN",
	} {
		command := testenv.Program(t, program)
		command.Stdin = strings.NewReader("some input\n")
		output, err := command.CombinedOutput()
		if err != nil || !strings.HasPrefix(string(output), want) || strings.Count(string(output), "returned") > 1 {
			t.Errorf("%s: got %v and %s\nwant %s", program, err, output, want)
		}
	}
}

func TestLaunchUnderALauncherIsRun(t *testing.T) {
	var output strings.Builder
	command := testenv.Program(t, "size")
	app := launch.App{Argv: command.Args, Env: command.Env, Count: 2}
	must.Do(t, launch.Run(t.Context(), launch.Job{Apps: []launch.App{app}, Stdout: &output, Timeout: time.Minute}))
	if got := output.String(); !strings.Contains(got, "size 2\n") || strings.Count(got, "returned: <nil>") != 2 {
		t.Errorf("got %s", got)
	}
}

func TestRankThatReturnsOnSIGTERMDoesNotHideTheContextsError(t *testing.T) {
	command := testenv.Program(t, "stopped")
	output := bufio.NewReader(must.Get(command.StdoutPipe())(t))
	must.Do(t, command.Start())
	must.Get(output.ReadString('\n'))(t)
	must.Do(t, command.Process.Signal(syscall.SIGTERM))
	if got := string(must.Get(io.ReadAll(output))(t)); got != "cancelled: true\n" {
		t.Errorf("got %s", got)
	}
	must.Do(t, command.Wait())
}

func TestCopiesDoNotOutliveAKilledCaller(t *testing.T) {
	command := testenv.Program(t, "sleep")
	output := bufio.NewReader(must.Get(command.StdoutPipe())(t))
	must.Do(t, command.Start())
	var pids [2]int
	must.Get(fmt.Fscan(output, &pids[0], &pids[1]))(t)
	must.Do(t, command.Process.Kill())
	_ = command.Wait()
	for _, pid := range pids {
		for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(5 * time.Millisecond) {
			if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err != nil || strings.Contains(string(stat), ") Z ") {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("process %d lives on", pid)
			}
		}
	}
}
