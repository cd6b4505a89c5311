package transport

// A Closable link may hold on to a buffer between calls, so it must be told when its peer's death has been learnt
// in another way.
type Closable interface {
	// Close ends the link, and lets go of the buffer that it was sending and of the place that it was reading into. It must not be
	// called from Deliver.
	Close()
}
