package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/launch/hostlist"
)

// A scheduler is a batch system that may have given mpirun an allocation.
type scheduler struct {
	name      string   // as in Hydra's -rmk and -launcher
	variables []string // one of them is set in an allocation
	hosts     func() ([]hostlist.Host, error)
	shell     func() []string // its own way to run a command on a host of the allocation, if it has one that mpirun uses
}

var schedulers = []scheduler{
	{"slurm", slurmNodeLists, slurmHosts, nil},
	{"pbs", []string{"PBS_NODEFILE"}, nodeFile("PBS_NODEFILE"), nil},
	{"lsf", []string{"LSB_MCPU_HOSTS", "LSB_DJOB_HOSTFILE", "LSB_HOSTS"}, lsfHosts, blaunch},
	{"sge", []string{"PE_HOSTFILE"}, gridEngineHosts, qrsh},
	{"ll", []string{"LOADL_HOSTFILE"}, nodeFile("LOADL_HOSTFILE"), nil},
	{"cobalt", []string{"COBALT_NODEFILE"}, nodeFile("COBALT_NODEFILE"), nil},
}

// noScheduler is the -rmk that ignores any allocation.
const noScheduler = "user"

func schedulerNamed(name string) *scheduler {
	if i := slices.IndexFunc(schedulers, func(s scheduler) bool { return s.name == name }); i >= 0 {
		return &schedulers[i]
	}
	return nil
}

func (c *command) setScheduler(name string) error {
	c.scheduler = strings.ToLower(name)
	if c.scheduler != noScheduler && schedulerNamed(c.scheduler) == nil {
		return errors.New("want slurm, pbs, lsf, sge, ll, cobalt or user")
	}
	return nil
}

// allocatedBy returns the scheduler in whose allocation mpirun runs, or nil.
func (c *command) allocatedBy() *scheduler {
	for i, s := range schedulers {
		if cmp.Or(c.scheduler, s.name) == s.name && firstSet(s.variables...) != "" {
			return &schedulers[i]
		}
	}
	return nil
}

// nodeFile reads the file that a variable names, which has a line for each slot.
func nodeFile(variable string) func() ([]hostlist.Host, error) {
	return func() ([]hostlist.Host, error) {
		hosts, err := hostfile{os.Getenv(variable), 1}.read()
		return hosts, withSource(variable, err)
	}
}

func withSource(source string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", source, err)
}

var slurmNodeLists = []string{"SLURM_JOB_NODELIST", "SLURM_NODELIST", "SLURM_STEP_NODELIST"}

// slurmHosts finds a list of nodes and a list of counts that belong together. In a step, srun makes
// SLURM_TASKS_PER_NODE describe the step's nodes, except in salloc's shell and with --preserve-env.
func slurmHosts() ([]hostlist.Host, error) {
	var first error
	for _, pair := range [][2]string{
		{"SLURM_JOB_NODELIST", "SLURM_TASKS_PER_NODE"},
		{"SLURM_STEP_NODELIST", "SLURM_TASKS_PER_NODE"},
		{"SLURM_NODELIST", "SLURM_TASKS_PER_NODE"},
		{"SLURM_STEP_NODELIST", "SLURM_STEP_TASKS_PER_NODE"},
		{"SLURM_JOB_NODELIST", "SLURM_JOB_CPUS_PER_NODE"},
		{"SLURM_NODELIST", "SLURM_JOB_CPUS_PER_NODE"},
	} {
		if os.Getenv(pair[0]) == "" {
			continue
		}
		hosts, err := hostlist.ParseSlurm(os.Getenv(pair[0]), os.Getenv(pair[1]))
		if err == nil {
			return hosts, nil
		}
		first = cmp.Or(first, withSource(pair[0]+" and "+pair[1], err))
	}
	return nil, first
}

// lsfHosts tries LSB_HOSTS last, which LSF leaves out for a large job.
func lsfHosts() ([]hostlist.Host, error) {
	if pairs := os.Getenv("LSB_MCPU_HOSTS"); pairs != "" {
		hosts, err := hostlist.ParseLSF(pairs)
		return hosts, withSource("LSB_MCPU_HOSTS", err)
	}
	if os.Getenv("LSB_DJOB_HOSTFILE") != "" {
		return nodeFile("LSB_DJOB_HOSTFILE")()
	}
	hosts, err := hostlist.ParseList(strings.Join(strings.Fields(os.Getenv("LSB_HOSTS")), ","), nil)
	return hosts, withSource("LSB_HOSTS", err)
}

func gridEngineHosts() ([]hostlist.Host, error) {
	hosts, err := parseFile(os.Getenv("PE_HOSTFILE"), hostlist.ParseGridEngine)
	return hosts, withSource("PE_HOSTFILE", err)
}

func blaunch() []string { return []string{installedIn(os.Getenv("LSF_BINDIR"), "blaunch")} }

func qrsh() []string {
	folder := ""
	if root := os.Getenv("SGE_ROOT"); root != "" {
		folder = filepath.Join(root, "bin", firstSet("ARC", "SGE_ARCH"))
	}
	return []string{installedIn(folder, "qrsh"), "-inherit", "-V"}
}

// installedIn returns a program's path in folder if it is there, and else its name, to be found in PATH.
func installedIn(folder, name string) string {
	if path := filepath.Join(folder, name); folder != "" && isInstalled(path) {
		return path
	}
	return name
}

func isInstalled(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}
