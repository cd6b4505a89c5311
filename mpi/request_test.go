package mpi_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
)

func wantNoMessage(t *testing.T, what string, status mpi.Status, source int) {
	t.Helper()
	if n, _ := mpi.Count[byte](status); status.Source != source || status.Tag != mpi.AnyTag || n != 0 || status.Cancelled {
		t.Errorf("%s: got status %+v, want source %d, any tag and no data", what, status, source)
	}
}

// completions are all the ways to complete one request.
var completions = map[string]func(r mpi.Request) (mpi.Status, bool, error){
	"Wait":      func(r mpi.Request) (mpi.Status, bool, error) { s, err := r.Wait(); return s, true, err },
	"Test":      mpi.Request.Test,
	"GetStatus": mpi.Request.GetStatus,
	"WaitAll": func(r mpi.Request) (mpi.Status, bool, error) {
		s := make([]mpi.Status, 1)
		err := mpi.WaitAllStatuses(s, r)
		return s[0], true, err
	},
	"TestAll":       ofAll(mpi.TestAllStatuses),
	"GetStatusAll":  ofAll(mpi.GetStatusAll),
	"WaitAny":       func(r mpi.Request) (mpi.Status, bool, error) { _, s, err := mpi.WaitAny(r); return s, true, err },
	"TestAny":       ofAny(mpi.TestAny),
	"GetStatusAny":  ofAny(mpi.GetStatusAny),
	"WaitSome":      ofSome(mpi.WaitSome),
	"TestSome":      ofSome(mpi.TestSome),
	"GetStatusSome": ofSome(mpi.GetStatusSome),
}

type completion = func(mpi.Request) (mpi.Status, bool, error)

func ofAll(call func([]mpi.Status, ...mpi.Request) (bool, error)) completion {
	return func(r mpi.Request) (mpi.Status, bool, error) {
		s := make([]mpi.Status, 2)
		done, err := call(s, mpi.Request{}, r)
		return s[1], done, err
	}
}

func ofAny(call func(...mpi.Request) (int, mpi.Status, bool, error)) completion {
	return func(r mpi.Request) (mpi.Status, bool, error) {
		index, s, done, err := call(mpi.Request{}, r)
		return s, done && index == 1, err
	}
}

func ofSome(call func([]int, []mpi.Status, ...mpi.Request) (int, error)) completion {
	return func(r mpi.Request) (mpi.Status, bool, error) {
		indices, s := make([]int, 2), make([]mpi.Status, 2)
		n, err := call(indices, s, mpi.Request{}, r)
		return s[0], n == 1 && indices[0] == 1, err
	}
}

func TestEveryCompletionGivesTheStatusAndOnlyGetStatusKeepsTheRequest(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		for name, complete := range completions {
			r := mpi.Irecv(world, make([]int, 3), mpi.AnySource, mpi.AnyTag)
			if name[0] != 'W' {
				if _, done, err := complete(r); done || err != nil {
					t.Fatalf("%s before the send: done %v, error %v", name, done, err)
				}
			}
			must.Do(t, mpi.Send(world, []int{1, 2}, 0, 9))
			status, done, err := complete(r)
			if n, _ := mpi.Count[int](status); !done || err != nil || status.Source != 0 || status.Tag != 9 || n != 2 {
				t.Errorf("%s: status %+v, done %v, error %v", name, status, done, err)
			}
			if _, err := r.Wait(); errors.Is(err, mpi.ErrRequest) == (name[0] == 'G') {
				t.Errorf("Wait after %s: %v", name, err)
			}
		}
	})
}

func TestNullProcessCompletesAtOnceInEveryForm(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		const null = mpi.ProcNull
		buf := []byte{7}
		for name, complete := range completions {
			status, done, err := complete(mpi.Irecv(world, buf, null, 3))
			wantNoMessage(t, name, status, null)
			if !done || err != nil {
				t.Errorf("%s: done %v, error %v", name, done, err)
			}
		}
		wantNoMessage(t, "Recv", must.Get(mpi.Recv(world, buf, null, 3))(t), null)
		wantNoMessage(t, "Probe", must.Get(world.Probe(null, 3))(t), null)
		wantNoMessage(t, "Sendrecv", must.Get(mpi.Sendrecv(world, []byte{1}, null, 3, buf, null, 3))(t), null)
		wantNoMessage(t, "SendrecvReplace", must.Get(mpi.SendrecvReplace(world, buf, null, 3, null, 3))(t), null)
		wantNoMessage(t, "Isendrecv", must.Get(mpi.Isendrecv(world, []byte{1}, null, 3, buf, null, 3).Wait())(t), null)
		wantNoMessage(t, "IsendrecvReplace", must.Get(mpi.IsendrecvReplace(world, buf, null, 3, null, 3).Wait())(t), null)

		message, status, err := world.Mprobe(null, 3)
		wantNoMessage(t, "Mprobe", status, null)
		if err != nil || !message.NoProc() {
			t.Errorf("Mprobe: error %v, NoProc %v", err, message.NoProc())
		}
		wantNoMessage(t, "Mrecv", must.Get(mpi.Mrecv(message, buf))(t), null)

		persistent := []*mpi.Persistent{must.Get(mpi.RecvInit(world, buf, null, 3))(t)}
		for _, mode := range sendModes {
			must.Do(t, mode.send(world, buf, null, 3))
			persistent = append(persistent, must.Get(mode.init(world, buf, null, 3))(t))
		}
		for range 3 {
			if done, err := mpi.TestAll(mpi.StartAll(nil, persistent...)...); !done || err != nil {
				t.Errorf("persistent: done %v, error %v", done, err)
			}
		}
		if buf[0] != 7 {
			t.Error("the buffer changed")
		}
	})
}

func TestNullRequestsAreCompleteAndUndefined(t *testing.T) {
	wantNoMessage(t, "Wait", must.Get(mpi.Request{}.Wait())(t), mpi.AnySource)
	nulls := make([]mpi.Request, 2)
	must.Do(t, mpi.WaitAll(nulls...))
	if index, _, err := mpi.WaitAny(nulls...); index != mpi.Undefined || err != nil {
		t.Errorf("WaitAny: %d, %v", index, err)
	}
	if index, _, done, _ := mpi.TestAny(); index != mpi.Undefined || !done {
		t.Errorf("TestAny: %d, %v", index, done)
	}
	if n := must.Get(mpi.WaitSome(make([]int, 2), nil, nulls...))(t); n != mpi.Undefined {
		t.Errorf("WaitSome: %d", n)
	}
	must.Fail(t, mpi.Request{}.Cancel(), mpi.ErrRequest, "Cancel", "null")
	must.Fail(t, mpi.Request{}.Free(), mpi.ErrRequest, "Free", "null")
	must.Fail(t, mpi.WaitAllStatuses(make([]mpi.Status, 1), nulls...), mpi.ErrArg, "statuses has 1 entries for 2")
}

func TestPersistentRequestLivesFromInitToFree(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		buf := []int{0}
		p := must.Get(mpi.RecvInit(world, buf, 0, 1))(t)
		wantNoMessage(t, "never started", must.Get(p.Wait())(t), mpi.AnySource)

		round := p.Start()
		_, err := p.Start().Wait()
		must.Fail(t, err, mpi.ErrRequest, "RecvInit", "still active")
		must.Do(t, round.Free())
		round = p.Start()
		sendOne(t, world, 1, 0, 1) // for the freed round
		sendOne(t, world, 2, 0, 1)
		must.Do(t, p.Free())
		must.Get(round.Wait())(t)
		if buf[0] != 2 {
			t.Errorf("got %d", buf[0])
		}
		_, err = p.Start().Wait()
		must.Fail(t, err, mpi.ErrRequest, "freed")
		must.Fail(t, p.Free(), mpi.ErrRequest, "freed")
	})
}

func TestStaleRequestNeverTouchesAnotherOperation(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		stale := mpi.Irecv(world, []int{0}, 0, 1)
		sendOne(t, world, 1, 0, 1)
		must.Get(stale.Wait())(t)
		buf := []int{0}
		fresh := mpi.Irecv(world, buf, 0, 1) // takes the same place in the pool
		for _, complete := range completions {
			_, _, err := complete(stale)
			must.Fail(t, err, mpi.ErrRequest, "already been completed or freed")
		}
		must.Fail(t, stale.Cancel(), mpi.ErrRequest)
		must.Fail(t, stale.Free(), mpi.ErrRequest)
		sendOne(t, world, 2, 0, 1)
		must.Fail(t, mpi.WaitAll(fresh, fresh), mpi.ErrRequest)
		if buf[0] != 2 {
			t.Errorf("got %d", buf[0])
		}
	})
}

func TestWaitAllCancelsThePartnersOfARefusedEntry(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		peer := 1 - world.Rank()
		reqs := []mpi.Request{
			mpi.Irecv(world, []int{0}, peer, 1),
			mpi.Isend(world, []int{0}, 5, 1),
			mpi.Issend(world, []int{0}, peer, 2),
			mpi.Isend(world, []int{0}, peer, -7),
		}
		statuses := make([]mpi.Status, len(reqs))
		err := mpi.WaitAllStatuses(statuses, reqs...)
		must.Fail(t, err, mpi.ErrRank)
		must.Fail(t, err, mpi.ErrTag)
		must.Fail(t, statuses[1].Err(), mpi.ErrRank)
		if !statuses[0].Cancelled || !statuses[2].Cancelled || !slices.Equal(reqs, make([]mpi.Request, len(reqs))) {
			t.Errorf("statuses %+v, requests %v", statuses, reqs)
		}
	})
}

func TestWaitAnyAndWaitSomeTakeWhatIsComplete(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 1 {
			pause()
			sendOne(t, world, 0, 0, 2)
			wantOne(t, world, 0, 0, 9)
			for _, tag := range []int{3, 0, 9} {
				sendOne(t, world, 0, 0, tag)
			}
			return
		}
		reqs := make([]mpi.Request, 4)
		for tag := range reqs {
			reqs[tag] = mpi.Irecv(world, []int{0}, 1, tag)
		}
		if index, status, err := mpi.WaitAny(reqs...); index != 2 || status.Tag != 2 || err != nil || reqs[2] != (mpi.Request{}) {
			t.Fatalf("WaitAny: %d, %+v, %v", index, status, err)
		}
		sendOne(t, world, 0, 1, 9)
		wantOne(t, world, 0, 1, 9)
		indices := make([]int, 4)
		if n := must.Get(mpi.WaitSome(indices, nil, reqs...))(t); !slices.Equal(indices[:n], []int{0, 3}) {
			t.Errorf("WaitSome: %v", indices[:n])
		}
		if !cancelled(t, reqs[1]) {
			t.Error("the request that was left is not pending")
		}
	})
}

func TestFreeingNeverCancels(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			must.Do(t, mpi.Issend(world, []int{1}, 1, 0).Free())
			must.Do(t, mpi.Isend(world, []int{6}, 1, 0).Free())
			return
		}
		wantOne(t, world, 1, 0, 0)
		wantOne(t, world, 6, 0, 0)
	})
}

func TestShutDownFinishesFreedSends(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		want := noise(4<<20, 1)
		if world.Rank() == 0 {
			must.Do(t, mpi.Isend(world, want, 1, 0).Free())
			must.Do(t, mpi.Bsend(world, want, 1, 0))
			must.Do(t, mpi.Isend(world, want, 1, 1).Free()) // never received, and no reason to hang
			return
		}
		time.Sleep(300 * time.Millisecond)
		for range 2 {
			got := make([]byte, len(want))
			must.Get(mpi.Recv(world, got, 0, 0))(t)
			if !bytes.Equal(got, want) {
				t.Error("the message arrived changed")
			}
		}
	})
}

func TestMessagesAdvanceWhileOneSideComputes(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		const count = 2 << 20
		gapped := mpi.As(mpi.TypeOf[byte]().Vector(count/8, 8, 16), 1) // needs both sides for every piece
		for computing := range 2 {
			for _, opt := range []mpi.Option{{}, gapped} {
				done := newSignal(t, world)
				buf := make([]byte, 2*count)
				var r mpi.Request
				if world.Rank() == 0 {
					r = mpi.Issend(world, buf, 1, 0, opt)
				} else {
					r = mpi.Irecv(world, buf, 0, 0, opt)
				}
				if world.Rank() == computing {
					done.await(t)
				}
				must.Get(r.Wait())(t)
				done.raise(t)
			}
		}
	})
}

func TestGeneralizedRequestRunsItsCallbacks(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		var calls []string
		failure := errors.New("the disk is on fire")
		work := mpi.Generalized{
			Query: func(s *mpi.Status) error {
				calls, s.Tag = append(calls, "query"), 5
				must.Do(t, mpi.SetCount[int32](s, 3))
				return errors.Join(failure, world.Barrier()) // Callbacks may call MPI.
			},
			Free: func() error { calls = append(calls, "free"); return nil },
			Cancel: func(complete bool) error {
				calls = append(calls, map[bool]string{false: "cancel", true: "late cancel"}[complete])
				return nil
			},
		}
		r, complete := world.StartGeneralized(work)
		must.Do(t, r.Cancel())
		time.AfterFunc(10*time.Millisecond, func() { _ = complete() })
		index, status, err := mpi.WaitAny(mpi.Request{}, r)
		if n, _ := mpi.Count[int32](status); index != 1 || status.Tag != 5 || n != 3 || !errors.Is(err, failure) {
			t.Errorf("got %d, %+v, %v", index, status, err)
		}
		must.Fail(t, complete(), mpi.ErrRequest, "already complete")

		r, complete = world.StartGeneralized(work)
		must.Do(t, r.Free())
		calls = append(calls, "freed early")
		must.Do(t, complete())
		if want := []string{"cancel", "query", "free", "freed early", "free"}; !slices.Equal(calls, want) {
			t.Errorf("got calls %q, want %q", calls, want)
		}
	})
}

func TestPanicInACallbackLeavesTheRankUsable(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		for name, completeIt := range completions {
			r, complete := world.StartGeneralized(mpi.Generalized{Query: func(*mpi.Status) error { panic(name) }})
			must.Do(t, complete())
			func() {
				defer func() {
					if got := recover(); got != name {
						t.Errorf("%s: recovered %v", name, got)
					}
				}()
				_, _, _ = completeIt(r)
			}()
			must.Do(t, world.Barrier())
		}
	})
}
