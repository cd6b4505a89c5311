package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/request"
)

// A SelfLaunch is a call of mpi.Launch: a job of copies of this program, which find their way to the same call.
type SelfLaunch struct {
	Main          string // the name of the ranks' function
	Ranks         int
	Settings      []string
	FaultTolerant bool
}

// A Role is what a process does in a SelfLaunch.
type Role int

// The roles.
const (
	Caller        Role = iota // it starts the copies
	Copy                      // it is a rank
	EarlierCall               // it is a rank of a later call
	UnderLauncher             // it is a rank of a job that somebody else has started
)

// A script leads a copy to its call.
type script struct {
	Earlier []outcome
	Main    string
}

// An outcome stands for Calls calls in a row, so that a long loop of them fits a variable.
type outcome struct {
	Calls int
	Error string `json:",omitzero"`
}

var launches struct {
	sync.Mutex
	script  // in the caller, the calls that it has made; in a copy, those that are still to come
	read    bool
	isCopy  bool
	running bool
}

// Role also returns the result of an EarlierCall. It ends a copy that has strayed from its caller's way.
func (j SelfLaunch) Role() (Role, error) {
	l := &launches
	l.Lock()
	defer l.Unlock()
	if !l.read {
		l.read, l.isCopy = true, json.Unmarshal([]byte(os.Getenv(param.LaunchScript.Name)), &l.script) == nil
		os.Unsetenv(param.LaunchScript.Name) // The programs that a rank runs are no copies.
	}
	switch {
	case l.isCopy && len(l.Earlier) > 0:
		text := l.Earlier[0].Error
		l.Earlier[0].Calls--
		if l.Earlier[0].Calls == 0 {
			l.Earlier = l.Earlier[1:]
		}
		if text != "" {
			return EarlierCall, errors.New(text)
		}
		return EarlierCall, nil
	case l.isCopy && l.Main != j.Main:
		fmt.Fprintf(os.Stderr, "Launch: this copy was started for %s, but has come to the call with %s: %s\n", l.Main, j.Main, sameWay)
		os.Exit(1)
	case l.isCopy:
		l.isCopy = false // Inside main, Launch is Run.
		return Copy, nil
	case pmi.Launched(os.Getenv):
		return UnderLauncher, nil
	}
	return Caller, nil
}

const sameWay = "the program must take the same way to Launch each time that it runs"

// Run is the caller's part.
func (j SelfLaunch) Run(ctx context.Context) (err error) {
	const longestReplayed = 500
	l := &launches
	l.Lock()
	text, _ := json.Marshal(script{l.Earlier, j.Main}) // Strings and numbers cannot fail.
	busy := l.running
	l.running = true
	l.Unlock()
	if busy {
		return errclass.In("Launch", errclass.New(errclass.Other, "another call is under way, and a copy could not tell which is its own"))
	}
	err = errclass.In("Launch", j.run(ctx, param.LaunchScript.Name+"="+string(text)))
	result := outcome{Calls: 1}
	if err != nil {
		result.Error = fmt.Sprintf("%.*s", longestReplayed, err)
	}
	l.Lock()
	defer l.Unlock()
	l.running = false
	if last := len(l.Earlier) - 1; last >= 0 && l.Earlier[last].Error == result.Error {
		l.Earlier[last].Calls++
	} else {
		l.Earlier = append(l.Earlier, result)
	}
	return err
}

func (j SelfLaunch) run(ctx context.Context, script string) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	reports := launchReports{ctx: ctx}
	job := launch.Job{
		Apps:   []launch.App{{Argv: append([]string{executable}, os.Args[1:]...), Count: j.Ranks, Env: append(slices.Clip(j.Settings), script)}},
		Stdout: os.Stdout, Stderr: os.Stderr, Settings: j.Settings, FaultTolerant: j.FaultTolerant, Monitors: []launch.Monitor{reports.attach},
	}
	if _, err := unix.IoctlGetInt(0, unix.TIOCGPGRP); err != nil { // A rank that read the terminal would be stopped.
		job.Stdin = os.Stdin
	}
	err = launch.Run(ctx, job)
	switch {
	case reports.failure != nil:
		return reports.failure
	case err != nil && ctx.Err() != nil:
		return request.ContextErr(ctx)
	case err == nil && !reports.reached:
		return errors.New("the copies ended before they came to this call: " + sameWay)
	}
	return err
}

// launchReports are what the copies tell their caller.
type launchReports struct {
	sync.Mutex
	ctx     context.Context
	reached bool
	failure error // the first
}

func (r *launchReports) attach(job *launch.JobControl) {
	job.Handle(pmi.FrameLaunched, func(_ int, payload []byte) {
		r.Lock()
		defer r.Unlock()
		r.reached = true
		switch ended := request.ContextErr(r.ctx); {
		case r.failure != nil || len(payload) == 0:
		case ended != nil: // A rank that has caught the SIGTERM returns the error of its own context.
			r.failure = fmt.Errorf("%w: %s", ended, payload)
		default:
			r.failure = errors.New(string(payload))
		}
	})
}

// TellCaller says that a copy has come to its call of Launch or, given an error, has failed there. It accepts nil.
func (p *Process) TellCaller(failure error) {
	var text string
	if failure != nil {
		text = failure.Error()
		text = strings.ToValidUTF8(text[:min(len(text), pmi.MaxFrame)], "")
	}
	if p == nil || p.Control == nil || p.Control.Send(pmi.FrameLaunched, []byte(text)) != nil {
		fmt.Fprintln(os.Stderr, text)
	}
}

// EndCopy returns the exit code of a copy whose start-up or shut-down has had the result err. It accepts nil.
func (p *Process) EndCopy(err error) int {
	if err == nil {
		return 0
	}
	p.TellCaller(err)
	return 1
}
