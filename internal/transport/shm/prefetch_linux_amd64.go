package shm

//go:noescape
func prefetchForWrite(c *cell)

// prefetchForRead asks for eight cells at once, where a stream would miss on them one by one.
//
//go:noescape
func prefetchForRead(c *cell)
