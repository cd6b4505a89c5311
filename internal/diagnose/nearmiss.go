package diagnose

import (
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

// mostCompared bounds the receives, and the messages, that are looked at with the rank's lock held.
const mostCompared = 1 << 10

// nearMisses describes the program's messages that wait for a receive. Those that a pending receive would take but for
// one of source, tag and communicator are listed, and of the others the first.
func (s *RankView) nearMisses() (notes []string) {
	var receives []p2p.Pending
	for r := range s.Unmatched {
		if !r.Sending && s.isProgram(r) && len(receives) < mostCompared {
			receives = append(receives, r)
		}
	}
	var first p2p.Pending
	queued, others := 0, 0
	for message := range s.Queued {
		if !s.isProgram(message) {
			continue
		}
		difference := ""
		queued++
		if queued <= mostCompared && len(notes) < mostPerRank {
			difference = soleDifference(message, receives)
		}
		if difference == "" {
			others++
			if others == 1 {
				first = message
			}
		} else if note := fmt.Sprintf("near miss: %s is queued, but the receive names another %s", s.queued(message), difference); !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	switch {
	case others == 1:
		notes = append(notes, s.queued(first)+" has not been received")
	case others > 1:
		notes = append(notes, fmt.Sprintf("%s and %d more have not been received", s.queued(first), others-1))
	}
	return notes
}

func (s *RankView) isProgram(p p2p.Pending) bool {
	place := s.byContext[p.Context]
	return place != nil && place.Kind == Communicator && place.Context == p.Context
}

func (s *RankView) queued(message p2p.Pending) string {
	return fmt.Sprintf("a message from rank %d with tag %d on %s%s",
		message.Source, message.Tag, s.name(s.byContext[message.Context]), s.alias(int(message.Source), message.Peer))
}

// soleDifference names the one thing that keeps a message from some receive, or returns "".
func soleDifference(message p2p.Pending, receives []p2p.Pending) string {
	for _, r := range receives {
		source := r.Peer == nil || r.Peer == message.Peer
		tag := r.Tag == request.AnyTag || r.Tag == message.Tag
		switch context := r.Context == message.Context; {
		case source && context:
			return "tag"
		case source && tag:
			return "communicator"
		case tag && context:
			return "source"
		}
	}
	return ""
}
