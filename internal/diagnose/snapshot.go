// Package diagnose finds out what the ranks of a job are doing, and whether they will ever get further.
//
// A rank does nothing for this until it is asked for a Snapshot. Whoever runs the job, mpirun or mpitest, asks through
// a Watch. A job is stuck when two rounds of questions find every rank blocked in the same waits, and every frame that
// was sent has been heard: at any moment between the rounds, nothing could move. partial.go finds the same of some ranks
// while others run, and polling.go tells a rank that only polls from one that computes.
package diagnose

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
)

// A Question asks a rank for a snapshot.
type Question struct {
	Details bool         `json:",omitzero"`
	Calls   []Collective `json:",omitzero"` // those that the rank is to give its EntryState of
	Last    bool         `json:",omitzero"` // the rank is to flush its output
	Ending  bool         `json:",omitzero"` // the job is about to be ended
	// Glance does without the Balances, which take long to compute.
	Glance bool `json:",omitzero"`
	Needs  bool `json:",omitzero"`
	// Among leaves the traffic with all other ranks out of the Stamp and the Balances.
	Among Ranks `json:",omitzero"`
	// These two add to the Details: where the program's goroutines or threads are, and the call in which it polls.
	Places bool `json:",omitzero"`
	Poll   bool `json:",omitzero"`
	// Goroutines is Places for a Go program only. It takes a signal to find a C thread that computes, and a job that goes
	// on gets none unless the user has asked.
	Goroutines bool `json:",omitzero"`
}

// A State is what a rank is doing, in a word.
type State uint8

// The states. Up to Exited they are what the asker knows of a rank that gives no answer.
const (
	Silent State = iota
	Unstarted
	Joining
	Exited
	Running
	Finalized
	Blocked
)

// A Snapshot is one rank at one moment.
type Snapshot struct {
	State State
	// Stamp changes with every wait and every frame.
	Stamp uint64
	// OwnStamp is a Stamp that other ranks' frames do not change, if the rank has only one thread that calls MPI.
	OwnStamp uint64 `json:",omitzero"`
	// Moving says that work is under way which needs no further call by the program.
	Moving bool `json:",omitzero"`
	// Accepting says that all such work is waiting for a connection, with no time limit.
	Accepting bool `json:",omitzero"`
	// Polls counts the looks of a rank that is Running. It is zero if the rank could advance without any frame.
	Polls uint64 `json:",omitzero"`
	// Yields says that the rank gives up its core in each poll.
	Yields bool `json:",omitzero"`
	// Blind says that the rank cannot tell what is in flight, as over a fabric.
	Blind bool `json:",omitzero"`
	// Doubt says what could still end a wait although nothing is in flight.
	Doubt string `json:",omitzero"`
	// Cancellable says that a context could end a wait.
	Cancellable bool `json:",omitzero"`
	// Lost is how many ranks of its job the rank has given up on.
	Lost int `json:",omitzero"`
	// CPU is the processor time of the rank's process, or zero if it says nothing of what the program does.
	CPU time.Duration `json:",omitzero"`

	Job string
	// Balances has a number for each job. Among ranks that have heard all of each other's frames, they add up to zero.
	Balances map[string]uint64 `json:",omitzero"`

	Needs *Needs `json:",omitzero"` // nil if any rank might end the wait

	Policy
	Details
}

// A Policy is the settings of a rank that say what to do about a deadlock.
type Policy struct {
	Mode     string // of param.Deadlock
	Grace    time.Duration
	Checking bool `json:",omitzero"`
}

// Details are what a report is made from. Ranks in them are those of the job.
type Details struct {
	Waits       []Wait       `json:",omitzero"`
	Notes       []string     `json:",omitzero"`
	Locks       []Lock       `json:",omitzero"` // that the rank holds
	EntryStates []EntryState `json:",omitzero"` // for each of the question's Calls
	Places      []Place      `json:",omitzero"` // those that run come first
}

// A Wait is one thing that a rank waits for.
type Wait struct {
	What   string // such as "Recv from rank 1, tag 7, on MPI_COMM_WORLD"
	Source string `json:",omitzero"` // such as "main.go:12"
	Within string `json:",omitzero"` // the function that made the call, if that has no Source of its own
	Peers  string `json:",omitzero"` // whom it waits for, unless What says that
	caller Caller
	polls  bool

	Collective *Collective `json:",omitzero"`
	Kind       Kind        `json:",omitzero"`       // of what the collective is on
	Members    Ranks       `json:",omitzero"`       // of the collective
	RemoteJobs bool        `json:"Guests,omitzero"` // it has members in other jobs too
	Claim      *Lock       `json:",omitzero"`
	// StandardSend says that the wait might end if the message were buffered.
	StandardSend bool `json:",omitzero"`
}

// A Collective names one collective call in the same way at all its ranks.
type Collective struct {
	Context uint64
	Tag     int32
}

// An EntryState says whether a rank has entered a collective.
type EntryState uint16

// The entry states.
const (
	Unknown EntryState = iota
	Absent
	Entered
	Freed // the rank does not have the communicator
)

// A Lock is that of some ranks' parts of a window.
type Lock struct {
	Window  uint64
	Targets Ranks
}

// Count enters the traffic between two processes. Each direction has a weight of its own, so that frames in flight on
// one link and frames from an ended process on another cannot cancel out.
func (s *Snapshot) Count(self, peer *proc.Peer, traffic p2p.Traffic) {
	if s.Balances == nil {
		s.Balances = map[string]uint64{}
	}
	s.Balances[JobOf(peer)] += traffic.Sent*weight(self, peer) - traffic.Heard*weight(peer, self)
}

// JobOf returns the name of a process's job, as all jobs spell it.
func JobOf(p *proc.Peer) string {
	name := p.Name()
	return hex.EncodeToString(name.Job[:])
}

func weight(from, to *proc.Peer) uint64 {
	link := make([]byte, 0, 64)
	for _, end := range []proc.Name{from.Name(), to.Name()} {
		link = binary.AppendVarint(append(link, end.Job[:]...), int64(end.Rank))
	}
	sum := sha256.Sum256(link)
	return binary.LittleEndian.Uint64(sum[:]) | 1
}

// Encode returns the snapshot as JSON, without its details if they would take it over a size limit.
func (s Snapshot) Encode(limit int) []byte {
	text, _ := json.Marshal(s) // Every field has a form in JSON.
	if len(text) > limit {
		s.Needs, s.Details = nil, Details{Notes: []string{"the details are too long to send"}}
		text, _ = json.Marshal(s)
	}
	return text
}

// Decode undoes Encode. It takes a rank whose answer makes no sense for Silent.
func Decode(text []byte) (s Snapshot) {
	if json.Unmarshal(text, &s) != nil || s.State > Blocked {
		return Snapshot{}
	}
	return s
}
