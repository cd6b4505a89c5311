package launch

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/launch/hostlist"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
)

// An assignment is the part of a job that one host runs.
type assignment struct {
	Apps          []App
	Ranks         []assignedRank // in order
	Share         int            // how many of them this process starts
	Job           pmi.Job
	Placement     Placement
	Display       Display
	Grace         time.Duration
	FaultTolerant bool
	Spawned       string // the value of param.Spawned
	// For another host: mpirun's working folder, and those of its variables that are not about its own machine.
	Dir     string
	Environ []string
}

// An assignedRank is one rank of an assignment.
type assignedRank struct {
	Rank, App int
	Cores     []hostlist.Cores // if set, what it is bound to
}

func (s *assignment) indexOf(rank int) int {
	i, _ := slices.BinarySearchFunc(s.Ranks, rank, func(m assignedRank, rank int) int { return m.Rank - rank })
	return i
}

func (s *assignment) appsInUse() []int {
	var apps []int
	for _, m := range s.Ranks {
		apps = append(apps, m.App)
	}
	return slices.Compact(apps)
}

// bind returns the CPUs of each rank.
func (s *assignment) bind(h hardware) (cpus [][]int, err error) {
	cpus = s.Placement.bind(h, len(s.Ranks))
	for i, m := range s.Ranks {
		if m.Cores == nil {
			continue
		}
		if cpus[i], err = s.Placement.pin(h, m.Cores); err != nil {
			return nil, fmt.Errorf("cannot bind rank %d: %w", m.Rank, err)
		}
	}
	return cpus, nil
}

// spec describes the i'th rank, but for its program, CPUs and input.
func (s *assignment) spec(i int) rankSpec {
	m := s.Ranks[i]
	app := s.Apps[m.App]
	var inherited []string
	if !app.CleanEnv {
		inherited = slices.DeleteFunc(append(os.Environ(), s.Environ...), describesOuterJob)
	}
	if app.Dir != "" {
		inherited = append(inherited, "PWD="+app.Dir)
	}
	env := slices.Concat(inherited, []string{stopOpenMPI}, app.Env, s.rankVariables(i))
	return rankSpec{
		rank: m.Rank, argv: app.Argv, dir: app.Dir, env: app.withAuditor(env),
		mustBind: s.Placement.Required || m.Cores != nil, memory: s.Placement.Memory,
	}
}

// describesOuterJob picks out what another launcher told this process, which would mislead the ranks.
func describesOuterJob(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return slices.Contains([]string{
		"PMI_PORT", "PMI_ID", "PMI_JOBID", "PMI_SPAWNED", "PMIX_RANK", "PMIX_NAMESPACE", "PRTE_LAUNCHED",
		param.FaultTolerant.Name,
		param.Spawned.Name, param.SpawnedWith.Name, param.SpawnedBy.Name,
	}, name)
}

// describesThisMachine picks out the variables that would be wrong on another host, which has its own.
func describesThisMachine(pair string) bool {
	return slices.ContainsFunc([]string{
		"HOME=", "USER=", "LOGNAME=", "SHELL=", "MAIL=", "HOST=", "HOSTNAME=", "PWD=", "OLDPWD=", "TMPDIR=",
		"DISPLAY=", "XAUTHORITY=", "KRB5CCNAME=", "SSH_", "XDG_", "DBUS_", "NVIDIA_", "K_MPI_JOB_ROLE=",
		"SLURMD_", "SLURM_NODEID=", "SLURM_PROCID=", "SLURM_LOCALID=",
	}, func(start string) bool { return strings.HasPrefix(pair, start) })
}

// rankVariables returns what a rank is told, mostly under the names of Open MPI's launcher and Hydra.
func (s *assignment) rankVariables(i int) []string {
	var pairs []string
	if s.FaultTolerant { // A program built with an older Muster refuses a setting that it does not know.
		pairs = append(pairs, param.FaultTolerant.Name+"=on")
	}
	if s.Spawned != "" {
		pairs = append(pairs, param.Spawned.Name+"="+s.Spawned)
	}
	set := func(value int, names ...string) {
		for _, name := range names {
			pairs = append(pairs, name+"="+strconv.Itoa(value))
		}
	}
	set(s.Ranks[i].Rank, "PMI_RANK", "OMPI_COMM_WORLD_RANK")
	set(s.Job.Size, "PMI_SIZE", "OMPI_COMM_WORLD_SIZE")
	set(i, "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK")
	set(len(s.Ranks), "MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE")
	set(max(s.Job.Universe, s.Job.Size), "OMPI_UNIVERSE_SIZE")
	return pairs
}
