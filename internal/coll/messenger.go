package coll

import "github.com/muster-mpi/muster/internal/p2p"

// Use sends later messages through a wrapper of the runner's messenger. It needs the lock.
func (r *Runner) Use(wrapper p2p.Messenger) { r.messenger = wrapper }
