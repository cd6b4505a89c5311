package pmi

import (
	"fmt"
	"strconv"

	"github.com/muster-mpi/muster/internal/param"
)

const useOurs = "start it with Muster's mpirun"

// foreignLaunchers are known by a variable. The first that is set decides, so a launcher comes before the scheduler
// that it may be running under.
var foreignLaunchers = []struct {
	variable   string
	isSize     bool // the variable is the number of tasks
	name, cure string
}{
	{"OMPI_COMM_WORLD_SIZE", true, "Open MPI's mpirun", useOurs + " or with mpiexec.hydra"},
	{"MV2_COMM_WORLD_SIZE", true, "MVAPICH's mpirun_rsh", useOurs + " or with mpiexec.hydra"},
	{"PMI_PORT", false, "a launcher that offers PMI on a port", "leave out -pmi-port, or " + useOurs},
	// A batch script has SLURM_NTASKS too, but not this.
	{"SLURM_STEP_NUM_TASKS", true, "srun without PMI-1", "use srun --mpi=pmi2, or " + useOurs},
	{"PMI_SIZE", true, "a launcher that passes no PMI_FD", useOurs},
	{"PMIX_RANK", false, "a PMIx launcher", useOurs + " or with srun --mpi=pmi2"},
}

// checkAlone fails a process without PMI_FD that was started as one of several: each would be rank 0 of 1.
func checkAlone(getenv func(string) string) error {
	if getenv(param.JobMark.Name) != "" {
		return nil // One of mpirun's ranks started this process, and took PMI_FD away.
	}
	settings, err := param.Load([]string{param.Singleton.Name + "=" + getenv(param.Singleton.Name)})
	if err != nil || param.Singleton.In(settings) {
		return err
	}
	for _, launcher := range foreignLaunchers {
		value := getenv(launcher.variable)
		if value == "" {
			continue
		}
		if tasks, _ := strconv.Atoi(value); launcher.isSize && tasks <= 1 {
			return nil
		}
		return fmt.Errorf("this program was started by %s (%s=%s), so its ranks cannot find each other: %s; "+
			"or set %s=on for independent copies", launcher.name, launcher.variable, value, launcher.cure, param.Singleton.Name)
	}
	return nil
}
