//go:build ofi && !linux

package ofi

// There is no watcher, so the provider is polled by the timer.
type watcher struct{}

func newWatcher(int) (*watcher, error) { return nil, nil }

func (*watcher) arm()       {}
func (*watcher) wait() bool { return false }
func (*watcher) close()     {}
