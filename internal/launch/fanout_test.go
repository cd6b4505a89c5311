package launch

import (
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-mpi/muster/internal/pmi"
)

func TestDeathsAndQuestionsCrossALinkOnceForAllItsRanks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ranks, late = 32, 31
		var helper fanOut
		var crossed atomic.Int32
		near, far := net.Pipe()
		defer near.Close()
		host := &remoteExecutor{link: newLink(near, near, time.Hour, 0, nil), share: ranks, running: map[int]bool{}}
		newLink(far, far, time.Hour, 0, func(m message) {
			crossed.Add(1)
			helper.deliver(m)
		})
		heard := make([]chan string, ranks)
		listen := func(rank int) {
			ours, theirs := net.Pipe()
			t.Cleanup(func() { ours.Close() })
			heard[rank] = make(chan string, 4)
			control := pmi.NewControl(theirs)
			for _, kind := range []pmi.FrameKind{pmi.FrameDeath, pmi.FrameQuestion} {
				control.Handle(kind, func(payload []byte) { heard[rank] <- string(payload) })
			}
			go control.Serve()
			go func() { _, _ = io.Copy(io.Discard, helper.connect(rank, ours)) }()
			_ = control.Send(pmi.FrameListening, nil)
			synctest.Wait()
		}
		for rank := range late {
			listen(rank)
		}
		host.announce(frame{pmi.FrameDeath, []byte("death")})
		synctest.Wait()
		listen(late)
		for rank := range ranks {
			host.frames.send(host.link, rank, frame{pmi.FrameQuestion, fmt.Append(nil, "question ", rank/late)})
		}
		for rank := range ranks {
			if got, want := <-heard[rank]+", "+<-heard[rank], fmt.Sprint("death, question ", rank/late); got != want {
				t.Errorf("rank %d heard %q", rank, got)
			}
		}
		host.exited = ranks
		host.announce(frame{pmi.FrameDeath, []byte("too late")})
		synctest.Wait()
		if crossed.Load() != 3 {
			t.Errorf("%d messages crossed the link for one death and two different questions", crossed.Load())
		}
	})
}
