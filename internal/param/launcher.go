package param

import (
	"errors"
	"strconv"
)

// KillGrace is the one setting of the launcher itself.
var KillGrace = declare("MUSTER_KILL_GRACE", "1s",
	"How long the ranks of a job that is being ended have between SIGTERM and SIGKILL.",
	duration)

// What mpirun tells its ranks.
var (
	// ControlFD is the rank's end of the control socket, or -1.
	ControlFD = declare("MUSTER_CONTROL_FD", "-1", "", descriptor).internal()
	// JobMark is inherited by all that a rank starts, so that the launcher can find what is left of a job.
	JobMark = declare("MUSTER_JOB_MARK", "", "", text).internal()
)

func descriptor(value string) (int, error) {
	fd, err := strconv.Atoi(value)
	if err != nil || fd < -1 {
		return 0, errors.New("want the number of a file descriptor")
	}
	return fd, nil
}
