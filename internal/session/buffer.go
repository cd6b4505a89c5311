package session

import "github.com/muster-mpi/muster/internal/request"

// AttachBuffer gives the session's send buffer a size, or comm.Automatic.
func (s *Session) AttachBuffer(size int) error {
	if err := s.Scope().Check("AttachBuffer"); err != nil {
		return err
	}
	return s.self.AttachBuffer(&s.scope.SendBuffer, size)
}

// DetachBuffer waits until the messages in the session's send buffer have left, and returns the size that it had.
func (s *Session) DetachBuffer() (int, error) {
	if err := s.Scope().Check("DetachBuffer"); err != nil {
		return 0, err
	}
	return s.self.DetachBuffer(&s.scope.SendBuffer)
}

// IflushBuffer returns a request that completes when the messages now in the session's send buffer have left.
func (s *Session) IflushBuffer(op string) request.Handle {
	if err := s.Scope().Check(op); err != nil {
		return request.Refused(err)
	}
	return s.self.IflushBuffer(op, &s.scope.SendBuffer)
}
