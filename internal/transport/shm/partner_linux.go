package shm

import "github.com/muster-mpi/muster/internal/progress"

const waitsForPartner = 2

// A dialogue is a run of waits between which frames went through the rings of only one link.
type dialogue struct {
	partner *link
	waits   int
	queued  uint32 // the queue's position at the last wait
}

// Presence is for progress.Neighbours.
func (t *Transport) Presence() *progress.Presence { return &t.inbox.presence }

// FindPartner is for progress.Neighbours. It compares counters, so that sending and receiving need not keep track.
func (t *Transport) FindPartner() bool {
	d, others := &t.dialogue, t.dialogue.queued != t.reader.next.Cells
	d.queued = t.reader.next.Cells
	talked := false
	for _, l := range t.rings {
		frames := l.fast.In.Next.Cells + l.fast.Out.Next.Cells
		if frames == l.framesAtWait {
			continue
		}
		others = others || l != d.partner || talked
		d.partner, l.framesAtWait, talked = l, frames, true
	}
	if others {
		d.waits = 0
	} else if talked {
		d.waits++
	}
	return talked && d.waits >= waitsForPartner
}

// Partner is for progress.Neighbours.
func (t *Transport) Partner() *progress.Presence {
	if out := &t.dialogue.partner.out; out.inbox != nil {
		return &out.presence
	}
	return nil
}
