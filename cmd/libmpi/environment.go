//go:build cgo && linux

package main

import (
	"maps"
	"os"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/session"
)

func GetVersion() (int, int)            { return MPI_VERSION, MPI_SUBVERSION }
func GetLibraryVersion() string         { return session.LibraryVersion() }
func GetProcessorName() (string, error) { return session.ProcessorName() }
func GetHwResourceInfo() info.Info      { return comm.HardwareInfo() }

// Each block of the shared heap takes a mapping, of which a process has few. Smaller blocks than this would gain
// little from it, and come from malloc.
const smallestShared = 16 << 10

var smallBlocks sync.Map // a set of addresses

func AllocMem(size int, _ info.Info) (Address, error) {
	if size < 0 {
		return 0, errclass.New(errclass.Arg, "the size %d is negative", size)
	}
	if size > 0 && size < smallestShared {
		base := allocate(size)
		if base == 0 {
			return 0, errclass.New(errclass.NoMem, "cannot allocate %d bytes", size)
		}
		smallBlocks.Store(base, nil)
		return base, nil
	}
	memory, err := anyComm().Alloc(size)
	return Address(uintptr(unsafe.Pointer(unsafe.SliceData(memory)))), err
}

func FreeMem(base Address) error {
	if _, small := smallBlocks.LoadAndDelete(base); small {
		deallocate(base)
		return nil
	}
	return anyComm().Release(base.pointer())
}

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
