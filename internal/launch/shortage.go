package launch

import (
	"errors"
	"fmt"
	"syscall"
	"time"
)

// shortageTimeout is how long the start of a process waits for other processes to free what it needs.
const shortageTimeout = 3 * time.Second

// retryShortage calls start again while it lacks descriptors, processes or memory. If that lasts, the error says
// which limit to raise.
func retryShortage(start func() error) error {
	const pause = 10 * time.Millisecond
	for waited := time.Duration(0); ; waited += pause {
		err := start()
		cure := shortageCure(err)
		if cure == "" {
			return err
		}
		if waited >= shortageTimeout {
			return fmt.Errorf("%w (%s)", err, cure)
		}
		time.Sleep(pause)
	}
}

// shortageCure returns "" unless err is a shortage.
func shortageCure(err error) string {
	switch {
	case errors.Is(err, syscall.EMFILE):
		return fmt.Sprintf("the launcher needs %d descriptors for each rank and %d for each other host, and may have %d: "+
			"raise the hard limit, ulimit -Hn", descriptorsPerRank, descriptorsPerHelper, descriptorLimit())
	case errors.Is(err, syscall.ENFILE):
		return "the whole system is out of descriptors: raise fs.file-max"
	case errors.Is(err, syscall.EAGAIN):
		return "there are too many processes: raise ulimit -u, or the cgroup's pids.max"
	case errors.Is(err, syscall.ENOMEM):
		return "the host is out of memory"
	}
	return ""
}
