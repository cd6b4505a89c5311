// Hashtable counts the words of a text in a hash table that is spread over all ranks.
//
//	mpirun -n 4 ./examples/hashtable LICENSE
//
// Each rank takes a share of the words and inserts them where they belong, with no help from the rank that holds
// that part of the table. CompareAndSwap claims a slot for a word's hash, and Accumulate counts it.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"log"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/rma"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: hashtable FILE")
	}
	text, err := os.ReadFile(os.Args[1])
	if err == nil {
		err = mpi.Run(func(world *mpi.Comm) error { return run(world, string(text), os.Stdout) })
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(world *mpi.Comm, text string, out io.Writer) error {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) })
	t, err := newTable(world, 2*len(words))
	if err != nil {
		return err
	}
	for i := world.Rank(); i < len(words); i += world.Size() {
		if err := t.add(words[i]); err != nil {
			return err
		}
	}
	// After the flush this rank's counts are in the table, and after the barrier everybody's are.
	if err := errors.Join(t.win.FlushAll(), world.Barrier()); err != nil {
		return err
	}
	if world.Rank() == 0 {
		if err := report(t, words, out); err != nil {
			return err
		}
	}
	return errors.Join(t.win.UnlockAll(), t.win.Free())
}

func report(t *table, words []string, out io.Writer) (err error) {
	distinct := slices.Compact(slices.Sorted(slices.Values(words)))
	counts := map[string]uint64{}
	for _, word := range distinct {
		if counts[word], err = t.count(word); err != nil {
			return err
		}
	}
	slices.SortStableFunc(distinct, func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
	for _, word := range distinct[:min(len(distinct), 5)] {
		fmt.Fprintf(out, "%6d %s\n", counts[word], word)
	}
	return nil
}

// A table maps the hashes of words to counts. A slot is two elements, a hash and a count, and slots are dealt out to
// the ranks in turn. It must have more slots than words.
type table struct {
	win          *rma.Win[uint64]
	ranks, slots int
}

const free = 0

func newTable(c *mpi.Comm, leastSlots int) (*table, error) {
	each := leastSlots/c.Size() + 1
	win, err := rma.Allocate[uint64](c, 2*each)
	if err != nil {
		return nil, err
	}
	// Nobody takes an exclusive lock, so one epoch serves the table's whole life.
	return &table{win, c.Size(), each * c.Size()}, win.LockAll(rma.NoCheck)
}

// find returns where a word's count is. If the word is new, it claims the first free slot from its hash on.
func (t *table) find(word string) (rank, offset int, err error) {
	hash := fnv.New64a()
	hash.Write([]byte(word))
	key := max(hash.Sum64(), free+1)
	for slot := int(key % uint64(t.slots)); ; slot = (slot + 1) % t.slots {
		rank, offset = slot%t.ranks, slot/t.ranks*2
		holder, err := t.win.CompareAndSwap(key, free, rank, offset)
		if err != nil || holder == free || holder == key {
			return rank, offset + 1, err
		}
	}
}

var one = []uint64{1}

func (t *table) add(word string) error {
	rank, offset, err := t.find(word)
	if err != nil {
		return err
	}
	return t.win.Accumulate(one, rank, offset, mpi.Sum)
}

func (t *table) count(word string) (uint64, error) {
	rank, offset, err := t.find(word)
	if err != nil {
		return 0, err
	}
	return t.win.FetchAndOp(0, rank, offset, rma.NoOp)
}
