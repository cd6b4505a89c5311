package tools

import (
	"os"
	"sync/atomic"
	"testing"
	"time"
)

func TestLastWordsAreAwaitedButNotForEver(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	if _, err := w.WriteString("report"); err != nil {
		t.Fatal(err)
	}
	awaitReader(int(w.Fd()), time.Millisecond)
	var reads atomic.Bool
	time.AfterFunc(20*time.Millisecond, func() {
		reads.Store(true)
		_, _ = r.Read(make([]byte, 16))
	})
	awaitReader(int(w.Fd()), time.Minute)
	if !reads.Load() {
		t.Error("it returned with the report unread")
	}
}
