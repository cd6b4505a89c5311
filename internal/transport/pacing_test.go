package transport

import (
	"testing"
	"time"
)

func TestSilentSocketsAreLookedAtRarelyButSoon(t *testing.T) {
	const pollTime, silence = 20 * time.Nanosecond, 10 * time.Millisecond
	p := Pacing{Active: true}
	looks, last := 0, time.Duration(0)
	for now := time.Duration(0); now < silence; now += pollTime {
		if !p.SkipsPoll(now) {
			looks, last = looks+1, now
		} else if gap := now - last; gap > now/32 || gap > 10*time.Microsecond {
			t.Fatalf("after a silence of %v the sockets have gone unread for %v", now, gap)
		}
	}
	if polls := int(silence / pollTime); looks > polls/100 {
		t.Errorf("%d of %d polls made a system call", looks, polls)
	}
	p.Active = true
	if p.SkipsPoll(last) || p.SkipsPoll(last+pollTime) {
		t.Error("a poll was skipped just after the sockets were used")
	}
}
