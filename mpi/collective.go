package mpi

// Barrier returns once every rank has called it.
func (c *Comm) Barrier() error { return c.inner().Barrier("Barrier") }
