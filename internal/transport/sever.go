package transport

// A Severable link may hold on to a buffer between calls, so it must be told when its peer's death has been learnt
// in another way.
type Severable interface {
	// Sever ends the link, and lets go of what it was lent and of the place that it was reading into. It must not be
	// called from Deliver.
	Sever()
}
