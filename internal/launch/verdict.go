package launch

import (
	"cmp"
	"errors"
)

func (s *supervisor) handleEvent(e event) {
	if e.loss != nil && s.verdict != nil {
		s.losses = append(s.losses, e.loss) // It may well be what made a rank elsewhere fail.
	}
	if e.loss != nil && s.FaultTolerant && s.verdict == nil {
		s.noteDeath(e.loss)
	} else {
		s.fail(cmp.Or(e.complaint, e.loss))
	}
	if e.started != nil {
		s.output.note(describeBinding(e.started.rank, s.where(e.started.rank), e.started.cpus))
	}
	if e.exit != nil {
		s.handleExit(*e.exit)
	}
}

func (s *supervisor) handleExit(e exit) {
	r := s.records[e.rank]
	r.drainPMI() // An abort may still be on its way.
	<-r.served
	r.exit = &e
	close(r.ended)
	s.running--
	s.family.occupy(s.stationOf[e.rank].key, -1)
	err := r.judgeExit(e)
	switch died := r.initialized.Load(); {
	case err == nil:
		s.family.anyEndedWell.Store(true)
		if s.FaultTolerant || s.KeepGoing {
			s.board.announceDeath(e.rank, r.failure(0, "has ended"))
		}
	case !s.KeepGoing && !s.FaultTolerant || s.verdict != nil || r.complaint.Load() != nil:
		s.fail(err)
	case s.FaultTolerant && (died || e.unseen || e.status.Signaled()):
		s.noteDeath(err)
		s.board.announceDeath(e.rank, err)
	default:
		s.board.announceDeath(e.rank, err)
		s.tolerated = cmp.Or(s.tolerated, err)
	}
	s.checkAbsence()
}

func (s *supervisor) noteDeath(err error) {
	s.firstDeath = cmp.Or(s.firstDeath, err)
	s.output.note("mpirun: " + err.Error() + "; the job goes on\n")
}

func (s *supervisor) checkAbsence() {
	if s.verdict == nil && s.running < len(s.records) {
		s.fail(judgeAbsence(s.records))
	}
}

func (s *supervisor) result() error {
	if s.tolerated == nil && s.verdict == nil && !s.family.anyEndedWell.Load() {
		return s.firstDeath
	}
	if s.tolerated == nil && s.losses == nil {
		return s.verdict
	}
	return errors.Join(s.tolerated, s.verdict, errors.Join(s.losses...))
}
