package launch

import (
	"bytes"
	"context"
	"os"
	"testing"
	"time"
)

// A lineCounter calls full when so many lines have been written.
type lineCounter struct {
	left int
	full func()
}

func (c *lineCounter) Write(p []byte) (int, error) {
	c.left -= bytes.Count(p, []byte("\n"))
	if c.left == 0 {
		c.full()
	}
	return len(p), nil
}

// It counts for the whole process, and so is not parallel.
func TestLauncherHoldsFourDescriptorsForEachRank(t *testing.T) {
	held := func(ranks int) int {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var open []os.DirEntry
		_ = Run(ctx, Job{Apps: []App{shell(ranks, "echo; exec sleep 60")}, Timeout: 30 * time.Second, Stdout: &lineCounter{ranks, func() {
			open, _ = os.ReadDir("/proc/self/fd")
			cancel()
		}}})
		return len(open)
	}
	const more = 32
	if few, many := held(1), held(1+more); many-few != 4*more || descriptorsPerRank != 4 {
		t.Errorf("%d descriptors for 1 rank, and %d for %d", few, many, 1+more)
	}
}
