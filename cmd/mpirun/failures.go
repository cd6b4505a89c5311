package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/param"
)

const mostRestarts = 10000

var failureFlags = []flag{
	{"--with-ft", "ulfm|no", "let the job survive the death of ranks", (*command).setFaultTolerance},
	{"--restarts", "COUNT", "start a job again when a rank has failed, up to COUNT times", (*command).setRestarts},
	{"-disable-auto-cleanup --enable-recovery", "", "let the other ranks run on when one fails", setting(func(c *command) { c.job.KeepGoing = true })},
	{"-enable-auto-cleanup --disable-recovery", "", "end the job when a rank fails (default)",
		setting(func(c *command) { c.job.KeepGoing = false })},
	{"-print-all-exitcodes", "", "print every rank's exit code", setting(func(c *command) { c.job.ReportExits = true })},
}

func (c *command) setFaultTolerance(text string) error {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "ulfm", "mpi", "yes", "true":
		c.job.FaultTolerant = true
	case "no", "false":
		c.job.FaultTolerant = false
	default:
		return errors.New("want ulfm or no")
	}
	return nil
}

func (c *command) setRestarts(text string) (err error) {
	c.restarts, err = strconv.Atoi(strings.TrimSpace(text))
	if err != nil || c.restarts < 0 || c.restarts > mostRestarts {
		return fmt.Errorf("want a number from 0 to %d", mostRestarts)
	}
	return nil
}

// runWithRestarts returns the result of the job's last attempt.
func (c *command) runWithRestarts(ctx context.Context, job launch.Job) error {
	if c.restarts == 0 {
		return launch.Run(ctx, job)
	}
	for attempt := 0; ; attempt++ {
		err := launch.Run(ctx, withVariable(job, param.Restart.Name+"="+strconv.Itoa(attempt)))
		if attempt == c.restarts || !launch.Restartable(err) {
			return err
		}
		fmt.Fprintf(job.Stderr, "mpirun: %v\nmpirun: starting the job again (%d of %d)\n", err, attempt+1, c.restarts)
	}
}
