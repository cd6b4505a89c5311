package session

// refuseOpenEpoch calls a Close off while a window has an epoch open. A peer may be waiting for that epoch to end,
// and would never join the shut-down.
func (s *Session) refuseOpenEpoch() error {
	r := s.rank
	r.Engine.Lock()
	defer r.Engine.Unlock()
	if r.Windows == nil {
		return nil
	}
	err := r.Windows.OpenEpoch(&s.scope)
	s.closing = err == nil
	return err
}
