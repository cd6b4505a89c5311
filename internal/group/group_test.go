package group

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

func job(size, perHost int) *Group {
	hosts := make([]string, size)
	for rank := range hosts {
		hosts[rank] = strconv.Itoa(rank / perHost)
	}
	return Of(proc.NewJob("job", hosts)...)
}

func TestInverseRunsAndHostsAgreeWithTheMembers(t *testing.T) {
	world := job(100, 7)
	for seed := range 500 {
		random, g := rand.New(rand.NewPCG(uint64(seed), 0)), world
		for range 1 + random.IntN(3) {
			first, last, stride := random.IntN(g.Size()), random.IntN(g.Size()), 1+random.IntN(3)
			if last < first {
				stride = -stride
			}
			var err error
			if random.IntN(3) == 0 {
				g, err = g.Incl(random.Perm(g.Size())[:last+1])
			} else {
				g, err = g.RangeIncl([][3]int{{first, last, stride}})
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		for _, p := range world.Members {
			if want := slices.Index(g.Members, p); g.RankOf(p) != want && (want >= 0 || g.RankOf(p) != request.Undefined) {
				t.Fatalf("seed %d: rank %d of the job is %d, want %d", seed, p.Rank, g.RankOf(p), want)
			}
		}
		var listed []*proc.Peer
		for _, run := range g.Runs() {
			for i := range run.Count {
				listed = append(listed, world.Members[run.First+i*run.Stride])
			}
		}
		if !slices.Equal(listed, g.Members) {
			t.Fatalf("seed %d: the runs %v are not the members", seed, g.Runs())
		}
		for rank, p := range g.Members {
			want := g.Without(func(other *proc.Peer) bool { return other.Host != p.Host })
			if got := g.Hosts().Beside(rank); !slices.Equal(g.Pick(got).Members, want.Members) {
				t.Fatalf("seed %d: beside rank %d are %v", seed, rank, got)
			}
		}
	}
}

func TestSubgroupsAndTranslationsOfALargeJobAllocateLittle(t *testing.T) {
	const size = 100000
	world := job(size, 100)
	odd, _ := world.RangeIncl([][3]int{{size - 1, 0, -2}})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	half, _ := world.RangeIncl([][3]int{{size / 2, size - 1, 1}})
	few, _ := world.Incl([]int{size - 1, 3, size / 2})
	inHalf, _ := few.Translate([]int{0, 1, 2}, half)
	inOdd, _ := few.Translate([]int{0, 1, 2}, odd)
	runtime.ReadMemStats(&after)
	if !slices.Equal(inHalf, []int{size/2 - 1, request.Undefined, 0}) || !slices.Equal(inOdd, []int{0, size/2 - 2, request.Undefined}) {
		t.Errorf("the ranks are %v and %v", inHalf, inOdd)
	}
	if bytes := after.TotalAlloc - before.TotalAlloc; bytes > size/10 {
		t.Errorf("they took %d bytes", bytes)
	}
}
