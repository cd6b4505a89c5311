package pmi

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/param"
)

const useOurs = "start it with Muster's mpirun"

// foreignLaunchers are known by a variable. The first that is set decides, so a launcher comes before the scheduler
// that it may be running under.
var foreignLaunchers = []struct {
	variable   string
	isSize     bool // the variable is the number of tasks
	mayUsePMIx bool // if not, PMIx's variables are those of an outer launcher
	name, cure string
}{
	{"OMPI_COMM_WORLD_SIZE", true, true, "Open MPI's mpirun without PMIx 3 or later", useOurs + " or with mpiexec.hydra"},
	{"MV2_COMM_WORLD_SIZE", true, false, "MVAPICH's mpirun_rsh", useOurs + " or with mpiexec.hydra"},
	{"PMI_PORT", false, false, "a launcher that offers PMI on a port", "leave out -pmi-port, or " + useOurs},
	// A batch script has SLURM_NTASKS too, but not this.
	{"SLURM_STEP_NUM_TASKS", true, true, "srun without PMI", "use srun --mpi=pmix or --mpi=pmi2, or " + useOurs},
	{"PMI_SIZE", true, true, "a launcher that passes no PMI_FD", useOurs},
}

// Launched reports whether this process is a rank of a launcher's job, without greeting the launcher.
func Launched(getenv func(string) string) bool {
	speaksPMIx, foreign := chooseWithoutPMI1(getenv)
	return getenv("PMI_FD") != "" || speaksPMIx || foreign != nil
}

// chooseWithoutPMI1 says whether a process without PMI_FD is to speak PMIx. If not, it fails one that was started as one
// of several: each would be rank 0 of 1.
func chooseWithoutPMI1(getenv func(string) string) (speaksPMIx bool, err error) {
	offered := getenv("PMIX_RANK") != ""
	if !offered && getenv(param.JobMark.Name) != "" {
		return false, nil // One of mpirun's ranks started this process, and took PMI_FD away.
	}
	settings, err := param.Load([]string{param.Singleton.Name + "=" + getenv(param.Singleton.Name)})
	if err != nil || param.Singleton.In(settings) {
		return false, err
	}
	if getenv("SLURM_STEP_NUM_TASKS") == "1" && strings.HasPrefix(getenv("PMIX_NAMESPACE"), "slurm.") {
		offered = false // The task may be the user's shell, which Slurm would end with the first program that fails.
	}
	for _, launcher := range foreignLaunchers {
		value := getenv(launcher.variable)
		switch tasks, _ := strconv.Atoi(value); {
		case value == "", offered && launcher.mayUsePMIx:
		case launcher.isSize && tasks <= 1:
			return false, nil
		default:
			return false, fmt.Errorf("this program was started by %s (%s=%s), so its ranks cannot find each other: %s; "+
				"or set %s=on for independent copies", launcher.name, launcher.variable, value, launcher.cure, param.Singleton.Name)
		}
	}
	return offered, nil
}
