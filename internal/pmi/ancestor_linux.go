package pmi

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// LauncherPID returns a process from which the ranks of this host descend, or 0 if it cannot tell.
func LauncherPID(getenv func(string) string) int {
	if getenv("PMI_FD") == "" {
		return ancestorWithout("PMIX_NAMESPACE=" + getenv("PMIX_NAMESPACE"))
	}
	fd, _ := strconv.Atoi(getenv("PMI_FD")) // Connect has checked it.
	credentials, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	if err != nil {
		return 0
	}
	return int(credentials.Pid)
}

// ancestorWithout returns the nearest ancestor that was not started with a variable, so it skips wrapper scripts.
func ancestorWithout(variable string) int {
	pid := os.Getppid()
	for pid > 1 {
		folder := "/proc/" + strconv.Itoa(pid)
		environ, _ := os.ReadFile(folder + "/environ") // That of a launcher is often not ours to read.
		if !slices.Contains(strings.Split(string(environ), "\x00"), variable) {
			break
		}
		status, _ := os.ReadFile(folder + "/status")
		_, parent, _ := strings.Cut(string(status), "\nPPid:")
		if _, err := fmt.Sscan(parent, &pid); err != nil {
			return 0
		}
	}
	return pid
}
