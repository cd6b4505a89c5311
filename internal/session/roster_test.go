package session

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/route"
)

// traffic is what has crossed some connections.
type traffic struct{ requests, bytes atomic.Int64 }

// A countedConn is the asking end of a connection.
type countedConn struct {
	net.Conn
	*traffic
}

func (c countedConn) Write(p []byte) (int, error) {
	c.requests.Add(int64(bytes.Count(p, []byte("\n"))))
	c.bytes.Add(int64(len(p)))
	return c.Conn.Write(p)
}

func (c countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}

type deaf struct{}

func (deaf) Init()     {}
func (deaf) Barrier()  {}
func (deaf) Finalize() {}
func (deaf) Resume()   {}
func (deaf) Abort(int) {}

// A fakeJob has goroutines for ranks, and the real client, relays and server.
type fakeJob struct {
	byRank   []traffic // between a rank and its helper
	toMpirun traffic
}

// run runs body for each rank. The launcher believes that rank i is on host mapping[i].
func (j *fakeJob) run(t *testing.T, mapping []int, body func(*pmi.Client) error) {
	t.Helper()
	var ends []net.Conn
	pipe := func(counts *traffic) (asking countedConn, answering net.Conn) {
		near, far := net.Pipe()
		ends = append(ends, near)
		return countedConn{near, counts}, far
	}
	server, relays, ranksOn := pmi.NewServer(mapping, len(mapping)), map[int]*pmi.Relay{}, map[int]int{}
	for _, host := range mapping {
		ranksOn[host]++
	}
	for host, ranks := range ranksOn {
		near, far := pipe(&j.toMpirun)
		relays[host] = pmi.NewRelay(near, server.Job(), ranks)
		go server.ServeRelay(far, ranks)
	}
	j.byRank = make([]traffic, len(mapping))
	clients := make([]countedConn, len(mapping))
	for rank, host := range mapping {
		client, helper := pipe(&j.byRank[rank])
		passedOn, mpirun := pipe(&j.toMpirun)
		clients[rank] = client
		go relays[host].Serve(helper, passedOn, 0)
		go func() { _, _ = io.Copy(helper, passedOn) }()
		go func() { _ = server.Serve(mpirun, 0, deaf{}) }()
	}
	hangUp := sync.OnceFunc(func() {
		for _, end := range ends {
			end.Close()
		}
	})
	defer hangUp()
	var ranks sync.WaitGroup
	for rank, conn := range clients {
		ranks.Go(func() {
			launcher, err := pmi.Greet(conn, rank, len(mapping))
			if err == nil {
				err = body(launcher)
			}
			if err != nil {
				t.Errorf("rank %d: %v", rank, err)
				hangUp()
			}
		})
	}
	ranks.Wait()
}

func placed(size int, hostOf func(rank int) int) []int {
	hosts := make([]int, size)
	for rank := range hosts {
		hosts[rank] = hostOf(rank)
	}
	return hosts
}

// fakeCard and fakeAddress are as long as real ones.
func fakeCard(rank, host int) card {
	return card{Host: fmt.Sprintf("%013d", host), CPUs: "0-127", MemoryAddress: fmt.Sprintf("%040d", rank), Resumable: true}
}

func fakeAddress(rank int) string { return fmt.Sprintf("%080d", rank) }

// startUp asks all that a rank does which talks to the two next hosts.
func startUp(launcher *pmi.Client, hostOf []int, stride int) error {
	self := launcher.Rank()
	r, err := exchangeCards(launcher, fakeCard(self, hostOf[self]))
	if err != nil {
		return err
	}
	d, err := openDirectory(launcher, entry{route.Addresses{TCP: fakeAddress(self)}, r.cards[0].Host}, r.Resumable)
	if err != nil {
		return err
	}
	for _, step := range []int{stride, len(hostOf) - stride, stride} {
		peer := (self + step) % len(hostOf)
		if got, err := d.addresses(peer); err != nil || got.TCP != fakeAddress(peer) {
			return fmt.Errorf("rank %d has address %q: %w", peer, got.TCP, err)
		}
	}
	return launcher.Suspend()
}

func TestLauncherTrafficOfARankDoesNotGrowWithTheJob(t *testing.T) {
	const perHost = 16
	type cost struct{ requests, bytes float64 }
	measure := func(size int, cyclic bool) (most, atMpirun, first cost) {
		hostOf, stride := placed(size, func(rank int) int { return rank / perHost }), perHost
		if cyclic {
			hostOf, stride = placed(size, func(rank int) int { return rank % (size / perHost) }), 1
		}
		var job fakeJob
		job.run(t, hostOf, func(launcher *pmi.Client) error { return startUp(launcher, hostOf, stride) })
		costOf := func(of *traffic, ranks int) cost {
			return cost{float64(of.requests.Load()) / float64(ranks), float64(of.bytes.Load()) / float64(ranks)}
		}
		for rank := 1; rank < size; rank++ {
			c := costOf(&job.byRank[rank], 1)
			most = cost{max(most.requests, c.requests), max(most.bytes, c.bytes)}
		}
		atMpirun, first = costOf(&job.toMpirun, size), costOf(&job.byRank[0], 1)
		t.Logf("%d ranks, cyclic %v: requests and bytes of rank 1 %v, at most %v, rank 0 %v; at mpirun for each rank %.1f",
			size, cyclic, costOf(&job.byRank[1], 1), most, first, atMpirun)
		return most, atMpirun, first
	}
	for _, cyclic := range []bool{false, true} {
		smallRank, smallMpirun, smallFirst := measure(64, cyclic)
		largeRank, largeMpirun, largeFirst := measure(1024, cyclic)
		const longerNumbers = 1.02
		if largeRank.requests > smallRank.requests || largeRank.bytes > longerNumbers*smallRank.bytes {
			t.Errorf("the cost of a rank grows from %v to %v", smallRank, largeRank)
		}
		// Rank 0's host is spared a few requests, and is less of a larger job.
		const spared = 4.0 / 64
		if largeMpirun.requests > smallMpirun.requests+spared || largeMpirun.bytes > longerNumbers*smallMpirun.bytes {
			t.Errorf("the cost at mpirun grows from %v to %v for each rank", smallMpirun, largeMpirun)
		}
		if more := largeFirst.requests - smallFirst.requests; more > (1024-64)/perHost {
			t.Errorf("rank 0 makes %v more requests, which is more than one for each host", more)
		}
	}
}

func TestRanksLearnTheirTrueHostsWhateverTheLauncherBelieves(t *testing.T) {
	const size = 260
	blocks := func(width int) []int { return placed(size, func(rank int) int { return rank / width }) }
	cyclic := placed(size, func(rank int) int { return rank % 7 })
	tooIrregularToTell := append(placed(size-1, func(rank int) int { return rank % 2 }), 2)
	for name, c := range map[string]struct{ believed, real []int }{
		"containers on one host":  {blocks(size), blocks(10)},
		"two names for each host": {blocks(10), blocks(20)},
		"hosts that are all one":  {blocks(10), blocks(size)},
		"another order":           {cyclic, blocks(13)},
		"no mapping":              {tooIrregularToTell, cyclic},
		"a host for each rank":    {blocks(1), blocks(1)},
	} {
		t.Run(name, func(t *testing.T) {
			var jobs sync.Map
			new(fakeJob).run(t, c.believed, func(launcher *pmi.Client) error {
				self := launcher.Rank()
				own := fakeCard(self, c.real[self])
				own.Resumable = self != size-2
				r, err := exchangeCards(launcher, own)
				if err != nil {
					return err
				}
				var want, got []string
				for rank, host := range c.real {
					if host == c.real[self] {
						want = append(want, fmt.Sprint(rank, fakeCard(rank, host).MemoryAddress))
					}
				}
				for i, rank := range r.neighbours {
					got = append(got, fmt.Sprint(rank, r.cards[i].MemoryAddress))
				}
				job, _ := jobs.LoadOrStore("", r.Job)
				if !slices.Equal(r.hostOf, c.real) || !slices.Equal(got, want) || r.Resumable || r.Job != job || r.Job == "" ||
					(launcher.Layout() == nil) != strings.HasPrefix(name, "no ") {
					return fmt.Errorf("got %+v", r)
				}
				return nil
			})
		})
	}
}

func TestRevokedSetLeavesTheDirectoryToTheLauncher(t *testing.T) {
	job := NewLocalJob([]string{"a", "b"}, nil, nil)
	defer job.Stop()
	new(fakeJob).run(t, []int{0, 1}, func(launcher *pmi.Client) error {
		self := launcher.Rank()
		set := OpenWorld(job[self]).World()
		d, err := openDirectory(launcher, entry{Addresses: route.Addresses{TCP: fakeAddress(self)}}, false)
		if err != nil {
			return err
		}
		if err := errors.Join(set.Revoke(), d.gather(set)); err != nil {
			return err
		}
		d.fetchAll()
		if err := launcher.Finalize(); err != nil {
			return err
		}
		if got, err := d.addresses(1 - self); err != nil || got.TCP != fakeAddress(1-self) {
			return fmt.Errorf("the other rank has address %q: %w", got.TCP, err)
		}
		return nil
	})
}

// BenchmarkTables builds what a rank keeps for every rank of its job.
func BenchmarkTables(b *testing.B) {
	settings, err := param.Load(nil)
	if err != nil {
		b.Fatal(err)
	}
	for _, size := range []int{1024, 100_000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			const perHost = 16
			mapping := pmi.FormatMapping(placed(size, func(rank int) int { return rank / perHost }))
			var before, after runtime.MemStats
			for b.Loop() {
				b.StopTimer()
				runtime.GC()
				runtime.ReadMemStats(&before)
				b.StartTimer()
				config := rank.Config{Settings: settings, Job: localAbort{}}
				ranks := roster{hostOf: pmi.ParseMapping(mapping, size), neighbours: placed(perHost, func(rank int) int { return rank })}
				ranks.cards = slices.Repeat([]card{fakeCard(0, 0)}, perHost)
				configure(&config, 0, ranks, func(string) string { return "set" })
				s := OpenWorld(rank.New(config))
				b.StopTimer()
				runtime.GC()
				runtime.ReadMemStats(&after)
				s.Owner().Engine.Stop(rank.ErrFinalized)
				b.StartTimer()
			}
			b.ReportMetric(float64(after.HeapAlloc-before.HeapAlloc)/1024, "KiB")
		})
	}
}
