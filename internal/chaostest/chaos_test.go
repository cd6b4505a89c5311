//go:build linux

// Package chaostest kills real processes at random moments, and checks that the others recover.
package chaostest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/param"
)

const (
	// trialsVariable sets the number of trials. Trial n has the seed n, and -run picks it by that number.
	trialsVariable = "CHAOS_TRIALS"
	defaultTrials  = 9

	seedVariable, folderVariable = "CHAOS_SEED", "CHAOS_FOLDER"
)

func TestMain(m *testing.M) {
	if seed, err := strconv.Atoi(os.Getenv(seedVariable)); err == nil {
		beRank(newPlan(seed), os.Getenv(folderVariable))
		return
	}
	m.Run()
}

// A moment is where a victim's clock starts.
type moment int

const (
	atWork moment = iota // the start of a step
	atAgree
	atShrink
	atClose
)

// A fate kills a rank some time after a moment.
type fate struct {
	moment moment
	step   int
	delay  time.Duration
}

// A plan is all that a seed decides.
type plan struct {
	seed, ranks int
	settings    []string
	fates       map[int]fate
}

const steps = 2 * len(works)

var transports = [][]string{
	{param.Transport.Name + "=shm"},
	{param.Transport.Name + "=tcp"},
	{param.Transport.Name + "=auto", param.TestHosts.Name + "=2"},
}

func newPlan(seed int) plan {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	p := plan{seed: seed, ranks: 3 + random.IntN(5), fates: map[int]fate{}}
	p.settings = slices.Clone(transports[seed%len(transports)])
	victims := random.Perm(p.ranks)[:1+random.IntN(min(p.ranks-1, 4))]
	if random.IntN(2) == 0 { // The lowest ranks preside over agreements.
		for i := range victims {
			victims[i] = i
		}
	}
	for i, rank := range victims {
		f := fate{moment(random.IntN(4)), random.IntN(steps), time.Duration(random.Int64N(int64(time.Millisecond)) >> random.IntN(6))}
		if i == 0 && f.moment >= atShrink {
			f.moment = atWork // Nothing is shrunk before a first death.
		}
		p.fates[rank] = f
	}
	return p
}

// left returns the ranks that live until Close.
func (p plan) left() (ranks []int) {
	for rank := range p.ranks {
		if f, dies := p.fates[rank]; !dies || f.moment == atClose {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func TestSurvivorsOfRandomDeathsAgreeOnWhoIsLeft(t *testing.T) {
	trials, err := strconv.Atoi(cmp.Or(os.Getenv(trialsVariable), strconv.Itoa(defaultTrials)))
	if err != nil || trials < 1 {
		t.Fatalf("%s must be a positive number", trialsVariable)
	}
	for seed := range trials {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			p := newPlan(seed)
			var output strings.Builder
			if err := cmp.Or(p.run(t, &output), p.judge(output.String())); err != nil {
				t.Errorf("%v\nplan: %+v\n%s", err, p, &output)
			}
		})
	}
}

func (p plan) run(t *testing.T, output *strings.Builder) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	env := append(p.settings, seedVariable+"="+strconv.Itoa(p.seed), folderVariable+"="+t.TempDir(), "GORACE=atexit_sleep_ms=0")
	return launch.Run(t.Context(), launch.Job{
		Apps:          []launch.App{{Argv: []string{self}, Count: p.ranks, Env: env}},
		FaultTolerant: true, Timeout: patience + 10*time.Second, Stdout: output, Stderr: output,
	})
}

// judge wants one history of agreements, of which each rank saw all, or a start if it died.
func (p plan) judge(output string) error {
	histories, killed := make([][]string, p.ranks), 0
	for line := range strings.Lines(output) {
		number, event, _ := strings.Cut(strings.TrimSpace(line), " saw ")
		if rank, err := strconv.Atoi(number); err == nil {
			histories[rank] = append(histories[rank], event)
		} else if strings.Contains(line, "SIGKILL") {
			killed++
		} else {
			return fmt.Errorf("unexpected output %q", line)
		}
	}
	whole := slices.MaxFunc(histories, func(a, b []string) int { return len(a) - len(b) })
	if want := []string{fmt.Sprint("left ", p.left()), "closed"}; len(whole) < 2 || !slices.Equal(whole[len(whole)-2:], want) {
		return fmt.Errorf("no history ends with %q", want)
	}
	for rank, history := range histories {
		if _, dies := p.fates[rank]; !slices.Equal(history, whole[:len(history)]) || !dies && len(history) < len(whole) {
			return fmt.Errorf("rank %d has another history", rank)
		}
	}
	if least := p.ranks - len(p.left()); killed < least || killed > len(p.fates) {
		return fmt.Errorf("%d ranks were killed, want %d to %d", killed, least, len(p.fates))
	}
	return nil
}
