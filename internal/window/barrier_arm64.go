package window

// completeBarrier makes the atomic update before it a full memory barrier. Without the LSE instructions, arm64 does
// that update with a load-acquire and a store-release. A plain store before the pair and a plain access after it may
// both move between the two, and pass each other there.
func completeBarrier()
