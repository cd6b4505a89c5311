package shm

//go:noescape
func prefetchForWrite(c *cell)

//go:noescape
func prefetchForRead(c *cell)
