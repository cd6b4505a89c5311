package transport_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/shm"
)

func init() {
	connectors["shm"] = overSharedMemory(2, false)
	connectors["shm on a large host, without /proc"] = overSharedMemory(100, true)
}

func overSharedMemory(neighbours int, hidden bool) func(*testing.T, []*end) {
	return func(t *testing.T, ends []*end) {
		addresses := make([]string, len(ends))
		for i, e := range ends {
			memory, err := shm.Listen()
			if err != nil {
				t.Fatal(err)
			}
			addresses[i], e.closeTransport = memory.Address(), memory.Close
			if hidden { // as is a process in another container
				addresses[i] = strings.Replace(addresses[i], fmt.Sprintf(" %d ", os.Getpid()), " 0 ", 1)
			}
			e.dial = func(p *proc.Peer) (transport.Link, error) { return memory.Dial(p, addresses[p.Rank]) }
			e.engine.Lock()
			memory.Start(shm.Config{Engine: e.engine, Table: e.table, Receiver: e, Neighbours: neighbours, Timeout: timeout})
			e.engine.Unlock()
		}
	}
}
