package param

import (
	"errors"
	"strconv"
	"time"
)

// The settings of the launcher itself.
var (
	KillGrace = declare("MUSTER_KILL_GRACE", "1s",
		"How long the ranks of a job that is being ended have between SIGTERM and SIGKILL.",
		duration)
	SSH = declare("MUSTER_SSH", "ssh",
		"The command, with any options, by which mpirun starts a shell on another host.",
		text)
	SSHTimeout = declare("MUSTER_SSH_TIMEOUT", "30s",
		"How long a host has to answer when mpirun logs in.",
		timeLimit)
	HostTimeout = declare("MUSTER_HOST_TIMEOUT", "15s",
		"The longest that mpirun and another host of its job wait for a sign of life from each other.",
		timeLimit)
)

// Singleton is for launchers that start independent copies of a program.
var Singleton = declare("MUSTER_SINGLETON", "off",
	"Run as a job of one rank, when started as one of several by a launcher that offers PMIx or no PMI at all.",
	onOrOff)

// PMIxHolder is how a rank under PMIx tells the programs that it starts that they are not the rank.
var PMIxHolder = declare("MUSTER_PMIX_HOLDER", "", "", text).internal()

// What mpirun tells its ranks.
var (
	// ControlFD is the rank's end of the control socket, or -1.
	ControlFD = declare("MUSTER_CONTROL_FD", "-1", "", descriptor).internal()
	// JobMark is inherited by all that a rank starts, so that the launcher can find what is left of a job.
	JobMark = declare("MUSTER_JOB_MARK", "", "", text).internal()
)

func timeLimit(value string) (time.Duration, error) {
	d, err := duration(value)
	if err != nil || d < 100*time.Millisecond {
		return 0, errors.New("want a duration of at least 100ms, such as 30s")
	}
	return d, nil
}

func descriptor(value string) (int, error) {
	fd, err := strconv.Atoi(value)
	if err != nil || fd < -1 {
		return 0, errors.New("want the number of a file descriptor")
	}
	return fd, nil
}
