package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/rma"
)

// recordedRank is one of the two ranks of the scenario that its argument names.
func recordedRank() {
	err := mpi.Run(func(world *mpi.Comm) error {
		rank := world.Rank()
		if err := cmp.Or(world.SetName(`the "whole" world\`), world.Barrier()); err != nil {
			return err
		}
		switch scenario := os.Args[1]; {
		case scenario == "goroutines":
			return exchangeConcurrently(world)
		case scenario == "window":
			return putOnce(world)
		case scenario == "large" && rank == 0:
			return mpi.Send(world, make([]byte, 1<<20), 1, 7)
		case scenario == "large":
			_, _, err := mpi.RecvAppend[byte](world, nil, mpi.AnySource, mpi.AnyTag)
			return err
		case scenario == "abort" && rank == 0:
			return world.Abort(3)
		case rank == 0:
			_, err := mpi.Recv(world, []byte{}, 1, 5)
			time.Sleep(time.Minute)
			return err
		}
		_, err := mpi.Sendrecv(world, []byte{}, 0, 5, []byte{}, 0, 0)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}

// putOnce takes the short cuts of a window in shared memory.
func putOnce(world *mpi.Comm) error {
	win, err := rma.Allocate[int64](world, 1)
	return cmp.Or(err, win.SetName("cells"), win.LockAll(0), win.Put([]int64{1}, 1-world.Rank(), 0), win.Flush(0), win.UnlockAll(), win.Free())
}

// exchangeConcurrently makes more records than a frame holds.
func exchangeConcurrently(world *mpi.Comm) error {
	errs := make([]error, 4)
	var all sync.WaitGroup
	for tag := range errs {
		all.Go(func() {
			for peer, i := 1-world.Rank(), 0; i < 500 && errs[tag] == nil; i++ {
				_, errs[tag] = mpi.Sendrecv(world, []int32{1}, peer, tag, []int32{0}, mpi.AnySource, tag)
			}
		})
	}
	all.Wait()
	return cmp.Or(errs...)
}

type traceEvent struct {
	Ph, Name string
	Pid, Tid int
	Ts, Dur  float64
	Bind     int `json:"bind_id"`
	Args     struct {
		Communicator string
		Tag, Bytes   int
	}
}

// timeline checks that the calls of a row do not overlap and that arrows lead forwards, and prints how often each
// call and arrow occurs.
func timeline(ts *testscript.TestScript, _ bool, args []string) {
	var file struct{ TraceEvents []traceEvent }
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &file))
	slices.SortStableFunc(file.TraceEvents, func(a, b traceEvent) int { return cmp.Compare(a.Ts, b.Ts) })
	counts, busyUntil, sends := map[string]int{}, map[int]float64{}, map[int]traceEvent{}
	for _, e := range file.TraceEvents {
		switch send, sent := sends[e.Bind]; {
		case e.Ph == "M":
		case e.Name == "send":
			sends[e.Bind] = e
		case e.Name == "receive" && e.Bind == 0:
		case e.Name == "receive" && (!sent || send.Args != e.Args):
			ts.Fatalf("%+v does not follow its send", e)
		case e.Name == "receive":
			counts[fmt.Sprintf("%d to %d: tag %d, %d bytes", send.Pid-1, e.Pid-1, e.Args.Tag, e.Args.Bytes)]++
		case e.Ts < busyUntil[e.Tid]:
			ts.Fatalf("%+v overlaps the call before it", e)
		default:
			busyUntil[e.Tid] = e.Ts + e.Dur
			counts[strings.TrimSpace(fmt.Sprintf("%d: %s %s", e.Pid-1, e.Name, e.Args.Communicator))]++
		}
	}
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(ts.Stdout(), "%s x%d\n", what, counts[what])
	}
}
