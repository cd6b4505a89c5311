package tcp

import (
	"context"
	"errors"
	"net/netip"
	"sync"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport/secure"
)

// A Contact says how to reach a rank, and how to know it.
type Contact struct {
	Host      string // for messages
	Addresses []netip.AddrPort
	Key       secure.PublicKey
}

// A Lookup returns the contact of a process, whose name may have come from a stranger. It is called without the lock, and
// may block until ctx ends.
type Lookup func(ctx context.Context, name proc.Name) (Contact, error)

// ErrStranger is a Lookup's error for a process that is no peer.
var ErrStranger = errors.New("no such process is known")

// WorldLookup returns the Lookup of a job's own ranks. It calls fetch at most once for each, and fetch may block for ever.
func WorldLookup(table *proc.Table, fetch func(rank int) (Contact, error)) Lookup {
	type entry struct {
		done    chan struct{}
		contact Contact
		err     error
	}
	var entries sync.Map
	job, size := table.Self.Name().Job, len(table.World)
	return func(ctx context.Context, name proc.Name) (Contact, error) {
		if name.Job != job || uint(name.Rank) >= uint(size) {
			return Contact{}, ErrStranger
		}
		found, known := entries.LoadOrStore(name.Rank, &entry{done: make(chan struct{})})
		e := found.(*entry)
		if !known {
			go func() {
				e.contact, e.err = fetch(name.Rank)
				close(e.done)
			}()
		}
		select {
		case <-e.done:
			return e.contact, e.err
		case <-ctx.Done():
			return Contact{}, ctx.Err()
		}
	}
}
