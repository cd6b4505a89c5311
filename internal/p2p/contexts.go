package p2p

// A ContextKeeper is a Messenger that keeps something for each context that it has seen. It learns of a new one from
// its first message or receive.
type ContextKeeper interface {
	// Forget says that the context's communicator has been freed. It is a hint: operations that are under way run on,
	// and may even start others.
	Forget(context uint64)
}
