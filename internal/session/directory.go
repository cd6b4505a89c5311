package session

import (
	"errors"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/route"
	"github.com/muster-mpi/muster/internal/wire"
)

const entryKey = "muster-address"

// An entry is what the ranks of other hosts may need to know of a rank.
type entry struct {
	Addresses route.Addresses
	Host      string // its own proc.Peer.Host
}

// A directory fetches each rank's entry from the launcher when it is first needed. Any goroutine may use it, without
// the engine's lock.
//
// Only Muster's mpirun answers a process that has finalized, and that may yet open another session. Under other
// launchers a directory must therefore be complete by then.
type directory struct {
	launcher  *pmi.Client
	own       []byte
	resumable bool // the launcher stays, for every rank

	mu       sync.Mutex
	fetched  map[int]func() ([]byte, error)
	gathered func(rank int) []byte // nil until gather has succeeded
}

// openDirectory returns once every rank has published its entry.
func openDirectory(launcher *pmi.Client, own entry, resumable bool) (*directory, error) {
	d := &directory{launcher: launcher, own: wire.Marshal(own), resumable: resumable, fetched: map[int]func() ([]byte, error){}}
	return d, publish(launcher, entryKey, own, true)
}

func (d *directory) lookUp(rank int) (e entry, err error) {
	data, err := d.source(rank)()
	if err != nil {
		data, err = d.source(rank)() // The launcher may have been left since, because all is gathered.
	}
	if err == nil {
		err = wire.Unmarshal(data, &e)
	}
	return e, err
}

func (d *directory) source(rank int) func() ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if gathered := d.gathered; gathered != nil {
		return func() ([]byte, error) { return gathered(rank), nil }
	}
	if d.fetched[rank] == nil {
		d.fetched[rank] = sync.OnceValues(func() ([]byte, error) { return d.launcher.Get(rank, entryKey) })
	}
	return d.fetched[rank]
}

func (d *directory) addresses(rank int) (route.Addresses, error) {
	e, err := d.lookUp(rank)
	return e.Addresses, err
}

func (d *directory) host(rank int) (string, error) {
	e, err := d.lookUp(rank)
	return e.Host, err
}

// gather completes the directory without the launcher, if that is needed and the ranks that finalize together are the
// whole job. It is collective over them, and accepts nil.
func (d *directory) gather(set *comm.Comm) error {
	if d == nil || d.resumable || set.Owner().Faults.Tolerant || set.SpansJobs() || set.Ranks().Inter || set.Size() != d.launcher.Size() {
		return nil
	}
	// The set of an intercommunicator is revoked with it. The session must still close, and fetchAll makes up for this.
	if err := d.allgather(set); !errors.Is(err, errclass.Revoked) {
		return err
	}
	return nil
}

func (d *directory) allgather(set *comm.Comm) error {
	type part struct{ Rank, Size int }
	parts, err := comm.Allgather(set, closeOp, part{d.launcher.Rank(), len(d.own)})
	if err != nil {
		return err
	}
	width := slices.MaxFunc(parts, func(a, b part) int { return a.Size - b.Size }).Size
	all, own := make([]byte, width*len(parts)), make([]byte, width)
	copy(own, d.own)
	call := &coll.Call{Kind: coll.Allgather, Send: coll.One(datatype.FromBytes(own)), Recv: coll.One(datatype.FromBytes(all[:width]))}
	if err := set.Collective(closeOp, call); err != nil {
		return err
	}
	placeOf := make([]int, len(parts))
	for place, p := range parts {
		placeOf[p.Rank] = place
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.gathered = func(rank int) []byte { return all[placeOf[rank]*width:][:parts[placeOf[rank]].Size] }
	return nil
}

// fetchAll completes the directory from the launcher, unless gather has done that. It accepts nil.
func (d *directory) fetchAll() {
	if d == nil {
		return
	}
	for rank := range d.launcher.Size() {
		_, _ = d.source(rank)() // Whoever needs the entry gets the error.
	}
}
