package param

import (
	"errors"
	"strconv"
)

// What mpirun tells its ranks about failures.
var (
	// FaultTolerant is set by mpirun --with-ft.
	FaultTolerant = declare("MUSTER_FAULT_TOLERANT", "off", "", onOrOff).internal()
	// Restart counts how often mpirun --restarts has started the job again.
	Restart = declare("MUSTER_RESTART", "0", "", wholeNumber).internal()
)

func wholeNumber(value string) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 {
		return 0, errors.New("want a whole number")
	}
	return n, nil
}
