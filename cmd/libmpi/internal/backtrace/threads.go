//go:build linux

package backtrace

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/diagnose"
)

// A Holder stops a thread that is using the processor, for as long as look takes. Look is given where the thread is, and
// where it has entered the engine if it has. blocked is the thread's signal mask. The Holder gives up after a moment.
type Holder func(thread int, blocked uint64, look func(at, entered Registers))

// Places says where the program's threads are. A thread that sleeps is not touched: the kernel says where it is.
func (p *Process) Places(hold Holder, ending bool) (places []diagnose.Place) {
	const mostThreads, patience = 16, 600 * time.Millisecond
	if !ending && !timersSpareSystemCalls() {
		hold = nil
	}
	deadline, threads := time.Now().Add(patience), programThreads()
	var stacks [][]uintptr
	for _, thread := range threads[:min(len(threads), mostThreads)] {
		stack, runs := p.stackOf(thread, hold, deadline)
		places, stacks = append(places, diagnose.Place{Runs: runs}), append(stacks, stack)
	}
	for i, stack := range stacks {
		places[i].Frames, places[i].InMPI = p.Frames(stack), slices.ContainsFunc(stack, p.inEngine)
		for _, pc := range stack {
			if m := p.mappingOf(uint64(pc)); places[i].Runs || m == nil || !m.is(systemLibrary) {
				break
			}
			places[i].In = p.functionAt(uint64(pc))
		}
	}
	return diagnose.Foremost(places)
}

// programThreads returns the main thread first.
func programThreads() (threads []int) {
	tasks, _ := os.ReadDir("/proc/self/task")
	for _, task := range tasks {
		if thread, err := strconv.Atoi(task.Name()); err == nil && (thread == os.Getpid() || readTask(thread, "comm") != "muster\n") {
			threads = append(threads, thread)
		}
	}
	slices.SortStableFunc(threads, func(a, b int) int { return int(uint32(a-os.Getpid())) - int(uint32(b-os.Getpid())) })
	return threads
}

func readTask(thread int, file string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/self/task/%d/%s", thread, file)) // It may have ended.
	return string(text)
}

func (p *Process) stackOf(thread int, hold Holder, deadline time.Time) (stack []uintptr, runs bool) {
	for {
		// A thread that sleeps shows its system call, and last its stack pointer and program counter.
		words := strings.Fields(readTask(thread, "syscall"))
		if n := len(words); n >= 3 {
			sp, _ := strconv.ParseUint(words[n-2], 0, 64)
			pc, _ := strconv.ParseUint(words[n-1], 0, 64)
			return p.unwind(Registers{PC: pc, SP: sp}), false
		}
		var blocked uint64
		_, mask, _ := strings.Cut(readTask(thread, "status"), "SigBlk:")
		if _, err := fmt.Sscanf(mask, "%x", &blocked); err != nil || hold == nil || time.Now().After(deadline) {
			return nil, true
		}
		hold(thread, blocked, func(at, entered Registers) {
			stack, runs = p.unwind(at), true
			if n := len(stack); entered.PC != 0 && (n == 0 || p.inEngine(stack[n-1])) {
				stack = append(stack, p.Calls(entered)...)
			}
		})
		if runs {
			return stack, true
		}
	}
}

func (p *Process) inEngine(pc uintptr) bool {
	m := p.mappingOf(uint64(pc))
	return m != nil && m.is(engineLibrary)
}

// timersSpareSystemCalls reports whether the kernel signals the end of a CPU timer only when its thread returns to user
// mode (CONFIG_POSIX_CPU_TIMERS_TASK_WORK). An older one could make a system call fail with EINTR.
func timersSpareSystemCalls() bool {
	since := map[string][]int{"amd64": {5, 10}, "arm64": {5, 16}}[runtime.GOARCH]
	var name unix.Utsname
	version := make([]int, 2)
	if since == nil || unix.Uname(&name) != nil {
		return false
	}
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &version[0], &version[1]) // Zero is old.
	return slices.Compare(version, since) >= 0
}
