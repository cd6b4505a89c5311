package dynamic_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/testenv"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/rma"
)

func spawn(c *mpi.Comm, ranks int, args ...string) *mpi.Comm {
	return need(c.Spawn(self, args, ranks, nil, 0))
}

// exercise uses every kind of operation on an intracommunicator.
func exercise(c *mpi.Comm, file string) {
	rank, size := c.Rank(), c.Size()
	next, previous := (rank+1)%size, (rank+size-1)%size
	sent, received := slices.Repeat([]int{rank}, 1<<15), make([]int, 1<<15)
	need(mpi.Sendrecv(c, sent, next, 0, received, previous, 0))
	same(received[len(received)-1], previous)
	dup := need(c.Dup())
	ok(mpi.Allreduce(dup, sent, received, mpi.Sum))
	same(received[len(received)-1], size*(size-1)/2)

	half := need(c.Split(rank%2, -rank))
	halves := need(half.IntercommCreate(half.Size()-1, c, 1-rank%2, 0))
	same(need(mpi.AllreduceValue(halves, 1, mpi.Sum)), size-half.Size())
	group := need(c.Group())
	made, fromGroup := need(c.CreateGroup(group, 0)), need(mpi.CreateFromGroup(group, "all", nil))
	same(need(mpi.AllreduceValue(made, 1, mpi.Sum))+need(mpi.AllreduceValue(fromGroup, 1, mpi.Sum)), 2*size)

	win := need(rma.Allocate[int](c, 1))
	ok(win.Fence(0))
	ok(win.Put([]int{rank + 1}, next, 0))
	ok(win.Fence(rma.NoSucceed))
	same(win.Local()[0], previous+1)
	ok(win.Free())

	f := need(mpiio.Open(c, file, mpiio.ReadWrite|mpiio.Create))
	need(mpiio.WriteAll(f, []byte{byte(rank)}, mpiio.Shared()))
	ok(f.Close())
	same(need(os.ReadFile(file))[rank], byte(rank))
}

// Three generations make one communicator. The first and the last learn of each other in IntercommCreate.
var (
	grandparents = define("grandparents", func(world *mpi.Comm, args []string) {
		same(world.Session().Parent(), nil)
		elders := need(spawn(world, 2, parents, args[0]).Merge(false))
		exercise(need(need(elders.IntercommCreate(elders.Size()-2, nil, 0, 0)).Merge(false)), args[0])
	})
	parents = define("parents", func(world *mpi.Comm, args []string) {
		elders := need(world.Session().Parent().Merge(true))
		bridge := spawn(world, 2, children, args[0])
		exercise(need(need(elders.IntercommCreate(elders.Size()-2, bridge, 0, 0)).Merge(false)), args[0])
	})
	children = define("children", func(world *mpi.Comm, args []string) {
		parent := world.Session().Parent()
		same(need(parent.Name()), "MPI_COMM_PARENT")
		all := need(need(world.IntercommCreate(0, parent, 0, 0)).Merge(true))
		same(all.Rank(), all.Size()-2+world.Rank())
		exercise(all, args[0])
	})
)

func TestEverythingWorksAcrossJobs(t *testing.T) {
	for _, setting := range []string{"MUSTER_TRANSPORT=auto", "MUSTER_TRANSPORT=tcp", "MUSTER_TEST_HOSTS=2"} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			launched(t, launch.Job{}, 2, []string{setting}, grandparents, filepath.Join(t.TempDir(), "file")).
				succeeds(t, "children has left")
		})
	}
}

func TestProgramWithoutALauncherCanSpawn(t *testing.T) {
	t.Parallel()
	alone(t, nil, grandparents, filepath.Join(t.TempDir(), "file")).succeeds(t, "(?s)children has left.*grandparents has left")
}

var (
	describer = define("describer", func(world *mpi.Comm, args []string) {
		s := world.Session()
		appNum, _ := s.AppNum()
		universe, _ := s.UniverseSize()
		listening, _ := testenv.NetworkSockets()
		fmt.Printf("%d of %d: app %d of %d in %s with %q, %s, %d ports\n", world.Rank(), world.Size(), appNum, universe,
			filepath.Base(need(os.Getwd())), args, os.Getenv("COLOUR"), len(listening))
		ok(s.Parent().Disconnect())
		same(s.Parent(), nil)
	})
	commander = define("commander", func(world *mpi.Comm, args []string) {
		ok(os.Chdir(args[0]))
		ok(os.Mkdir("inner"+strconv.Itoa(world.Rank()), 0o700))
		var commands []mpi.Command
		if world.Rank() == 1 {
			commands = []mpi.Command{
				{Program: self, Args: []string{describer, "a b", "", "\xff\n"}, MaxProcs: 1, Info: mpi.Info{"wdir": "inner1", "appnum": " 7"}},
				{Program: filepath.Base(self), Args: []string{describer}, MaxProcs: 9, Info: mpi.Info{
					"path": "none:" + filepath.Dir(self), "soft": "0, 8:2:-3", "env": "COLOUR=red\r\n\r\n", "host": "LocalHost",
				}},
			}
		}
		workers, started, err := world.SpawnMultiple(commands, 1)
		ok(err)
		same(fmt.Sprint(started), "[1 2]")
		ok(workers.Disconnect())
	})
)

func TestSpawnedProcessesGetTheRootsArgumentsAndKeys(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	launched(t, launch.Job{Universe: 7}, 2, nil, commander, dir).succeeds(t,
		`0 of 3: app 7 of 7 in inner1 with \["a b" "" "\\xff\\n"\], , 0 ports`,
		`2 of 3: app 1 of 7 in `+filepath.Base(dir)+` with \[\], red, 0 ports`)
}

var crowder = define("crowder", func(world *mpi.Comm, _ []string) { ok(spawn(world, 2, describer).Disconnect()) })

func TestUniverseOfSpawnedJobHoldsItsParentsToo(t *testing.T) {
	t.Parallel()
	launched(t, launch.Job{Universe: 2}, 1, nil, crowder).succeeds(t, "app 0 of 3")
}

var clumsy = define("clumsy", func(world *mpi.Comm, _ []string) {
	refused(mpi.ErrSpawn, "cannot run no-such-program")(world.Spawn("no-such-program", nil, 1, nil, 0))
	refused(mpi.ErrSpawn, "without initializing MPI")(world.Spawn("true", nil, 2, nil, 0))
	refused(mpi.ErrSpawn, "exited with code 3")(world.Spawn("sh", []string{"-c", "exit 3"}, 1, nil, 0))
	refused(mpi.ErrSpawn, "working folder /no/such")(world.Spawn(self, nil, 1, mpi.Info{"wdir": "/no/such"}, 0))
	refused(mpi.ErrSpawn, "allows no number")(world.Spawn(self, nil, 1, mpi.Info{"soft": "2:4"}, 0))
	refused(mpi.ErrInfoValue, "soft")(world.Spawn(self, nil, 1, mpi.Info{"soft": "1:4:0"}, 0))
	refused(mpi.ErrInfoValue, "NAME=VALUE")(world.Spawn(self, nil, 1, mpi.Info{"env": "COLOUR"}, 0))
	refused(mpi.ErrArg, "maxprocs is -1")(world.Spawn(self, nil, -1, nil, 0))
	refused(mpi.ErrArg, "NUL")(world.Spawn(self, []string{"\x00"}, 1, nil, 0))
	refused(mpi.ErrRoot, "root 5")(world.Spawn(self, nil, 1, nil, 5))
	workers := spawn(world, 1, describer, strings.Repeat("long", 5000))
	refused(mpi.ErrComm, "intercommunicator")(workers.Spawn(self, nil, 1, nil, 0))
	ok(workers.Disconnect())
})

func TestFailedSpawnIsAnErrorAtEveryRankAndTheJobGoesOn(t *testing.T) {
	t.Parallel()
	launched(t, launch.Job{}, 2, nil, clumsy).succeeds(t, `(long){1000}`)
	alone(t, nil, clumsy).succeeds(t)
}

var impatient = define("impatient", func(world *mpi.Comm, _ []string) {
	refused(mpi.ErrSpawn, "did not start MPI within 100ms")(world.Spawn("sleep", []string{"100"}, 1, nil, 0))
})

func TestProgramThatNeverStartsMPIFailsTheSpawnInTime(t *testing.T) {
	t.Parallel()
	alone(t, []string{"MUSTER_CONNECT_TIMEOUT=100ms"}, impatient).succeeds(t)
}

// Of a parent and two children, the one that args[0] names fails, and the others would wait for ever.
var (
	doomedParent = define("doomed parent", func(world *mpi.Comm, args []string) {
		failOrWait(need(spawn(world, 2, doomedChild, args[0]).Merge(false)), args[0])
	})
	doomedChild = define("doomed child", func(world *mpi.Comm, args []string) {
		failOrWait(need(world.Session().Parent().Merge(true)), args[0])
	})
)

func failOrWait(all *mpi.Comm, culprit string) {
	pids := make([]int, all.Size())
	ok(mpi.Allgather(all, []int{os.Getpid()}, pids))
	if strconv.Itoa(all.Rank()) == culprit {
		fmt.Println("pids", pids[0], pids[1], pids[2])
		os.Exit(9)
	}
	time.Sleep(time.Hour)
}

func TestFailureOfParentOrChildEndsAllAndLeavesNoProcess(t *testing.T) {
	t.Parallel()
	for culprit, blame := range map[string]string{"0": "code 9|status 9", "2": `rank 1 \(.*of spawned job 1\) exited with code 9`} {
		for _, o := range []outcome{launched(t, launch.Job{}, 1, nil, doomedParent, culprit), alone(t, nil, doomedParent, culprit)} {
			o.says(t, blame, "code 9$|status 9$")
			pids := make([]int, 3)
			need(fmt.Sscanf(o.output, "pids %d %d %d", &pids[0], &pids[1], &pids[2]))
			for _, pid := range pids {
				eventually("the end of a process", func() bool {
					stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
					return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
				})
			}
		}
	}
}

var quitter = define("quitter", func(world *mpi.Comm, _ []string) {
	spawn(world, 2, doomedChild, "nobody")
	panic("no more")
})

func TestParentWithoutALauncherDoesNotWaitForItsChildrenWhenItFails(t *testing.T) {
	t.Parallel()
	alone(t, nil, quitter).says(t, "panic: no more", "exit status 1$")
}

// The survivors of a death spawn a rank in its place, which dies too and is replaced in turn.
var (
	veteran = define("veteran", func(world *mpi.Comm, args []string) { replaceLast(world, 2, args[0]) })
	recruit = roleFlag + "recruit"
)

func init() {
	define("recruit", func(world *mpi.Comm, args []string) {
		replaceLast(need(world.Session().Parent().Merge(true)), need(strconv.Atoi(args[1])), args[0])
	})
}

func replaceLast(c *mpi.Comm, deaths int, file string) {
	for ; deaths > 0; deaths-- {
		need(c.Agree(1))
		if c.Rank() == 2 {
			ok(syscall.Kill(os.Getpid(), syscall.SIGKILL))
		}
		_, err := mpi.Recv(c, []int{0}, mpi.AnySource, 0)
		refused(mpi.ErrProcFailed, "")(nil, err)
		c = need(spawn(need(c.Shrink()), 1, recruit, file, strconv.Itoa(deaths-1)).Merge(false))
	}
	same(c.Size(), 3)
	exercise(c, file)
}

func TestSurvivorsSpawnReplacements(t *testing.T) {
	for _, transport := range []string{"auto", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			launched(t, launch.Job{FaultTolerant: true}, 3, []string{"MUSTER_TRANSPORT=" + transport}, veteran, filepath.Join(t.TempDir(), "file")).
				succeeds(t, "recruit has left", "of spawned job 1.*the job goes on")
		})
	}
}

// The spawned program kills its root, and would never start MPI.
var shortLived = define("short-lived", func(world *mpi.Comm, _ []string) {
	script := fmt.Sprintf("kill -9 %d; exec sleep 100", os.Getpid())
	refused(mpi.ErrProcFailed, "rank 0")(world.Spawn("sh", []string{"-c", script}, 1, nil, 0))
})

func TestJobWhoseRootDiesInSpawnIsEnded(t *testing.T) {
	t.Parallel()
	launched(t, launch.Job{FaultTolerant: true}, 2, nil, shortLived).succeeds(t, "short-lived has left")
}

var employer = define("employer", func(world *mpi.Comm, _ []string) {
	descriptors := func() int { return len(need(os.ReadDir("/dev/fd"))) }
	before := descriptors()
	for range 5 {
		ok(spawn(world, 2, describer).Disconnect())
	}
	eventually("descriptors to be closed", func() bool { return descriptors() <= before })
})

func TestJobsThatHaveEndedLeaveNoDescriptorsInTheirParent(t *testing.T) {
	t.Parallel()
	if !hasSharedMemory() {
		t.Skip("the first remote process opens a port here")
	}
	launched(t, launch.Job{}, 1, nil, employer).succeeds(t)
}

func TestGoroutineRanksAreToldThatTheyCannotMeetOtherJobs(t *testing.T) {
	mpitest.Run(t, 2, func(_ *testing.T, world *mpi.Comm) {
		unsupported := refused(mpi.ErrUnsupportedOperation, "goroutines")
		unsupported(world.Spawn(self, nil, 1, nil, 0))
		unsupported(world.Connect("", nil, 0))
		unsupported(world.Session().OpenPort(nil))
		ok(need(world.Dup()).Disconnect())
	}, mpitest.Over(mpitest.Local))
}

// The children start only once the file exists, which is after the parents have given up.
var quitters = define("quitters", func(world *mpi.Comm, args []string) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c, quitter := need(world.Dup()).WithContext(ctx), world.Rank() == world.Size()-1
	if quitter {
		go func() {
			for _, err := os.Stat(args[0] + ".started"); err != nil; _, err = os.Stat(args[0] + ".started") {
				time.Sleep(time.Millisecond)
			}
			cancel()
		}()
	}
	script := `touch "$0.started"; until [ -e "$0" ]; do sleep 0.01; done; exec "$@"`
	_, err := c.Spawn("sh", []string{"-c", script, args[0], self, unwanted}, 2, nil, 0)
	same(errors.Is(err, context.Canceled), quitter)
	same(errors.Is(err, mpi.ErrRevoked), !quitter)
	ok(world.Barrier())
	ok(os.WriteFile(args[0], nil, 0o666))
})

var unwanted = define("unwanted", func(*mpi.Comm, []string) { panic("a job that was called off has run") })

func TestContextCallsASpawnOffWithoutEndingTheJob(t *testing.T) {
	t.Parallel()
	for ranks := 1; ranks <= 2; ranks++ {
		launched(t, launch.Job{}, ranks, nil, quitters, filepath.Join(t.TempDir(), "go")).succeeds(t, "quitters has left")
	}
	alone(t, nil, quitters, filepath.Join(t.TempDir(), "go")).succeeds(t, "quitters has left")
}
