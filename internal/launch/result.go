package launch

import (
	"cmp"
	"errors"
)

func (s *supervisor) handleEvent(e event) {
	if e.loss != nil && s.cause != nil {
		s.losses = append(s.losses, e.loss) // It may well be what made a rank elsewhere fail.
	}
	if e.loss != nil && s.FaultTolerant && s.cause == nil {
		s.noteDeath(e.loss)
	} else {
		s.fail(cmp.Or(e.fatal, e.loss))
	}
	if e.started != nil {
		s.noteStart(*e.started)
	}
	if e.exit != nil {
		s.handleExit(*e.exit)
	}
}

func (s *supervisor) handleExit(e exit) {
	r := s.ranks[e.rank]
	r.drainPMI() // An abort may still be on its way.
	<-r.served
	r.exit = &e
	close(r.ended)
	s.running--
	if s.absent == nil || r.steps.Load() < s.absent.steps.Load() {
		s.absent = r
	}
	s.tree.occupy(s.nodeOf[e.rank].key, -1)
	err := r.exitError(e)
	switch died := r.initialized.Load(); {
	case err == nil:
		s.tree.anyEndedWell.Store(true)
		if s.FaultTolerant || s.KeepGoing {
			s.announceDeath(e.rank, r.failure(0, "has ended"))
		}
	case !s.KeepGoing && !s.FaultTolerant || s.cause != nil || r.fatal.Load() != nil:
		s.fail(err)
	case s.FaultTolerant && (died || e.unseen || e.status.Signaled()):
		s.noteDeath(err)
		s.announceDeath(e.rank, err)
	default:
		s.announceDeath(e.rank, err)
		s.tolerated = cmp.Or(s.tolerated, err)
	}
	s.checkMissingRanks()
}

func (s *supervisor) noteDeath(err error) {
	s.firstDeath = cmp.Or(s.firstDeath, err)
	s.output.note("mpirun: " + err.Error() + "; the job goes on\n")
}

func (s *supervisor) checkMissingRanks() {
	if s.cause == nil && s.absent != nil && s.absent.steps.Load() < s.furthest.Load() {
		s.fail(missingRankError(s.ranks, s.absent))
	}
}

func (s *supervisor) result() error {
	if s.tolerated == nil && s.cause == nil && !s.tree.anyEndedWell.Load() {
		return s.firstDeath
	}
	if s.tolerated == nil && s.losses == nil {
		return s.cause
	}
	return errors.Join(s.tolerated, s.cause, errors.Join(s.losses...))
}
