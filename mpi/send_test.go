package mpi_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// protocolSizes reach each way in which a message can travel, and the edges between them.
var protocolSizes = []int{0, 1, 32, 33, 1000, 16 << 10, 16<<10 + 1, 64 << 10, 300_001, 3<<20 + 7}

func noise(size int, seed byte) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func TestMessagesOfEverySizeArriveWhole(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		for tag, size := range protocolSizes {
			want := noise(size, byte(tag))
			if world.Rank() == 0 {
				must.Do(t, mpi.Send(world, want, 1, tag))
				continue
			}
			got := make([]byte, size+5)
			status := must.Get(mpi.Recv(world, got, mpi.AnySource, mpi.AnyTag))(t)
			if n, _ := mpi.Count[byte](status); n != size || status.Source != 0 || status.Tag != tag || !bytes.Equal(got[:n], want) {
				t.Errorf("size %d: got %d bytes with status %+v", size, n, status)
			}
		}
	})
}

// pause lets the other ranks get ahead. No test depends on its being long enough.
func pause() { time.Sleep(30 * time.Millisecond) }

func sendOne(t *testing.T, c *mpi.Comm, value, dest, tag int) {
	t.Helper()
	must.Do(t, mpi.Send(c, []int{value}, dest, tag))
}

func wantOne(t *testing.T, c *mpi.Comm, want, source, tag int) {
	t.Helper()
	got := []int{-99}
	must.Get(mpi.Recv(c, got, source, tag))(t)
	if got[0] != want {
		t.Fatalf("received %d from rank %d with tag %d, want %d", got[0], source, tag, want)
	}
}

type sendMode struct {
	name  string
	send  func(*mpi.Comm, []byte, int, int, ...mpi.Option) error
	isend func(*mpi.Comm, []byte, int, int, ...mpi.Option) mpi.Request
	init  func(*mpi.Comm, []byte, int, int, ...mpi.Option) (*mpi.Persistent, error)
}

var sendModes = []sendMode{
	{"standard", mpi.Send[byte], mpi.Isend[byte], mpi.SendInit[byte]},
	{"synchronous", mpi.Ssend[byte], mpi.Issend[byte], mpi.SsendInit[byte]},
	{"buffered", mpi.Bsend[byte], mpi.Ibsend[byte], mpi.BsendInit[byte]},
	{"ready", mpi.Rsend[byte], mpi.Irsend[byte], mpi.RsendInit[byte]},
}

func TestEveryModeWorksInEveryFormAndToSelf(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		for _, peer := range []int{1 - world.Rank(), world.Rank()} {
			for _, mode := range sendModes {
				for tag, size := range protocolSizes {
					want, got := noise(size, byte(tag)), [3][]byte{}
					var reqs []mpi.Request
					for form := range got {
						got[form] = make([]byte, size)
						reqs = append(reqs, mpi.Irecv(world, got[form], peer, tag))
					}
					must.Do(t, world.Barrier())
					must.Do(t, mode.send(world, want, peer, tag))
					persistent := must.Get(mode.init(world, want, peer, tag))(t)
					must.Do(t, mpi.WaitAll(append(reqs, mode.isend(world, want, peer, tag), persistent.Start())...))
					for form := range got {
						if !bytes.Equal(got[form], want) {
							t.Fatalf("%s send of %d bytes in form %d arrived changed", mode.name, size, form)
						}
					}
				}
			}
		}
	})
}

func TestSynchronousSendWaitsForItsReceive(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 1 {
			must.Get(world.Probe(0, 1))(t)
			sendOne(t, world, 0, 0, 2)
			wantOne(t, world, 0, 0, 2)
			wantOne(t, world, 7, 0, 1)
			return
		}
		r := mpi.Issend(world, []int{7}, 1, 1)
		wantOne(t, world, 0, 1, 2)
		if _, done, err := r.Test(); done || err != nil {
			t.Fatalf("before the receive: done %v, error %v", done, err)
		}
		sendOne(t, world, 0, 1, 2)
		must.Get(r.Wait())(t)
	})
}

func TestMessagesDoNotOvertakeAcrossProtocolsAndFlowControl(t *testing.T) {
	const messages = 3000
	sizeOf := func(i int) int { return []int{1, 200, 2000, 1, 9000}[i%5] }
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() != 0 {
			var reqs []mpi.Request
			for i := range messages {
				buf := make([]int, sizeOf(i))
				buf[0] = i
				reqs = append(reqs, mpi.Isend(world, buf, 0, i%7))
			}
			must.Do(t, mpi.WaitAll(reqs...))
			return
		}
		pause()
		next, buf := [3]int{}, make([]int, 9000)
		for range 2 * messages {
			status := must.Get(mpi.Recv(world, buf, mpi.AnySource, mpi.AnyTag))(t)
			i := next[status.Source]
			if n, _ := mpi.Count[int](status); buf[0] != i || n != sizeOf(i) || status.Tag != i%7 {
				t.Fatalf("message %d of rank %d: got number %d, %d elements, tag %d", i, status.Source, buf[0], n, status.Tag)
			}
			next[status.Source]++
		}
	}, mpitest.Setting("MUSTER_UNEXPECTED_LIMIT", "0"))
}

func TestTruncationWritesNothingPastTheBuffer(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		const guard = 0xa5
		for _, size := range protocolSizes[1:] {
			for _, room := range []int{0, size / 2, size - 1} {
				for _, postFirst := range []bool{true, false} {
					want := noise(size, 1)
					if world.Rank() == 0 {
						must.Do(t, world.Barrier())
						must.Do(t, mpi.Send(world, want, 1, 7))
						continue
					}
					memory := bytes.Repeat([]byte{guard}, size+64)
					var r mpi.Request
					if postFirst {
						r = mpi.Irecv(world, memory[:room], 0, 7)
					}
					must.Do(t, world.Barrier())
					if !postFirst {
						must.Get(world.Probe(0, 7))(t)
						r = mpi.Irecv(world, memory[:room], 0, 7)
					}
					_, err := r.Wait()
					must.Fail(t, err, mpi.ErrTruncate,
						fmt.Sprintf("rank 1: Irecv from rank 0, tag 7: message of %d bytes does not fit the %d-byte buffer", size, room))
					if !bytes.Equal(memory[:room], want[:room]) || bytes.Count(memory[room:], []byte{guard}) != len(memory)-room {
						t.Fatalf("%d bytes into %d: wrong bytes in or past the buffer", size, room)
					}
				}
			}
		}
	})
}

func TestBufferedSendIsLocalAndKeepsItsLimit(t *testing.T) {
	const size = 1 << 20
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		buf := noise(size, 3)
		if world.Rank() == 1 {
			wantOne(t, world, 0, 0, 2)
			for range 2 {
				got := make([]byte, size)
				must.Get(mpi.Recv(world, got, 0, 1))(t)
				if !bytes.Equal(got, buf) {
					t.Error("the message changed with the sender's buffer")
				}
			}
			return
		}
		must.Do(t, world.AttachBuffer(2*size))
		must.Fail(t, world.AttachBuffer(1), mpi.ErrBuffer, "already attached")
		p := must.Get(mpi.BsendInit(world, buf, 1, 1))(t)
		for range 2 { // The second round starts while the transport still holds the first.
			must.Get(p.Start().Wait())(t)
		}
		clear(buf)
		must.Fail(t, mpi.Bsend(world, buf[:1], 1, 1), mpi.ErrBuffer, "Bsend", "0 of 2097152 bytes free")
		flushed := world.IflushBuffer()
		if _, done, _ := flushed.GetStatus(); done {
			t.Error("the flush ended before the messages had left")
		}
		sendOne(t, world, 0, 1, 2)
		must.Get(flushed.Wait())(t)
		if got := must.Get(world.DetachBuffer())(t); got != 2*size {
			t.Errorf("detached %d bytes", got)
		}
		_, err := world.DetachBuffer()
		must.Fail(t, err, mpi.ErrBuffer, "no buffer")
	})
}

func TestSendrecvShiftsRoundARing(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		rank := world.Rank()
		next, previous := (rank+1)%3, (rank+2)%3
		for _, size := range protocolSizes {
			for form, shift := range []func(out, in []byte) (mpi.Status, error){
				func(out, in []byte) (mpi.Status, error) { return mpi.Sendrecv(world, out, next, 4, in, previous, 4) },
				func(out, in []byte) (mpi.Status, error) {
					return mpi.Isendrecv(world, out, next, 4, in, mpi.AnySource, 4).Wait()
				},
				func(out, in []byte) (mpi.Status, error) {
					return mpi.SendrecvReplace(world, in[:copy(in, out)], next, 4, previous, mpi.AnyTag)
				},
				func(out, in []byte) (mpi.Status, error) {
					return mpi.IsendrecvReplace(world, in[:copy(in, out)], next, 4, previous, 4).Wait()
				},
			} {
				got := make([]byte, size)
				status := must.Get(shift(noise(size, byte(rank)), got))(t)
				if status.Source != previous || status.Tag != 4 || !bytes.Equal(got, noise(size, byte(previous))) {
					t.Fatalf("form %d, %d bytes: status %+v or the data is wrong", form, size, status)
				}
			}
		}
	})
}

func TestLargeMessagesUseAllocatedMemoryOnEitherSide(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		// Growing sizes make the peer map the heap again; releasing leaves holes to reuse.
		for i, size := range []int{20_000, 1 << 20, 70_001, 5 << 20, 100_000, 3 << 20} {
			buf := make([]byte, size+9)
			shared := i%3 != world.Rank()
			if shared {
				buf = must.Get(mpi.Alloc[byte](world, len(buf)))(t)
				if bytes.Count(buf, []byte{0}) != len(buf) {
					t.Fatal("new memory is not zeroed")
				}
			}
			want := noise(size, byte(i))
			if world.Rank() == 0 {
				copy(buf[9:], want)
				must.Do(t, mpi.Send(world, buf[9:], 1, 0))
			} else {
				must.Get(mpi.Recv(world, buf[5:], 0, 0))(t)
				if !bytes.Equal(buf[5:][:size], want) {
					t.Errorf("message %d arrived changed", i)
				}
			}
			if shared && i%2 == 0 {
				must.Fail(t, mpi.Release(world, buf[1:]), mpi.ErrBase, "Release")
				must.Do(t, mpi.Release(world, buf))
				must.Fail(t, mpi.Release(world, buf), mpi.ErrBase, "released before")
			}
		}
	})
}

func TestAllocWorksOrSaysNoMemory(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		// More than a container's /dev/shm holds, and every page can be touched.
		buf := must.Get(mpi.Alloc[byte](world, 80<<20))(t)
		for i := 0; i < len(buf); i += 4096 {
			buf[i] = 1
		}
		must.Do(t, mpi.Release(world, buf))
		_, err := mpi.Alloc[float64](world, 1<<60)
		must.Fail(t, err, mpi.ErrNoMem, "Alloc")
		if runtime.GOOS == "linux" {
			_, err = mpi.Alloc[byte](world, 1<<46)
			must.Fail(t, err, mpi.ErrNoMem, "are free")
		}
	})
}

func TestRankThatOnlySendsGetsItsBudgetBack(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		buf := make([]byte, 8<<10)
		for range 64 { // four budgets in all
			// The second message is received first, so the first must leave without its receive.
			for tag := range 2 {
				if world.Rank() == 0 {
					must.Do(t, mpi.Send(world, buf, 1, tag))
					time.Sleep(time.Millisecond)
				} else {
					must.Get(mpi.Recv(world, buf, 0, 1-tag))(t)
				}
			}
		}
	}, mpitest.Setting("MUSTER_UNEXPECTED_LIMIT", "256K"))
}
