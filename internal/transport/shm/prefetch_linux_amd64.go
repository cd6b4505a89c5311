package shm

//go:noescape
func prefetchForWrite(c *cell)
