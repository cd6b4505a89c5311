//go:build cgo && linux

package main

import (
	"maps"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/internal/topo"
)

func GetHwResourceInfo() info.Info { return topo.HardwareInfo() }

// environmentInfo is MPI_INFO_ENV.
var environmentInfo = sync.OnceValue(func() *Info { return newInfo(describeProcess(os.Args)) })

func describeProcess(args []string) info.Info {
	facts := info.Info{"mpi_initial_errhandler": "mpi_errors_are_fatal"}
	if len(args) > 0 {
		facts["command"], facts["argv"] = args[0], strings.Join(args[1:], " ")
	}
	facts["host"], _ = session.ProcessorName()
	facts["wdir"], _ = os.Getwd()
	maps.DeleteFunc(facts, func(key, value string) bool { return value == "" || info.Check(key, value) != nil })
	return facts
}

// describeWorld adds to MPI_INFO_ENV what MPI_Init has learnt.
func describeWorld() {
	_ = InfoSet(environmentInfo(), "maxprocs", strconv.Itoa(world.session.World().Size())) // Both are short.
	_ = InfoSet(environmentInfo(), "thread_level", threadLevels[world.level])
	for key, value := range thisRank.Load().SpawnedWith() {
		_ = InfoSet(environmentInfo(), key, value) // They come from an info object.
	}
}

func InfoCreateEnv(c *Call, argc int, argv Address) (info.Info, error) {
	if !argv.real() {
		return describeProcess(os.Args), nil
	}
	args := mapped(array[Address](c, int(argv), argc, "argv"), textAt)
	return describeProcess(args), c.refusal
}
