// Wordcount prints the commonest words of text files. Each rank reads its share of the files, and the counts are merged.
//
//	go run ./examples/wordcount README.md docs/*.md
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/muster-mpi/muster/mpi"
)

func main() {
	ranks := flag.Int("n", 0, "the number of ranks (default: one for each core)")
	top := flag.Uint("top", 10, "how many words to print")
	flag.Parse()
	if err := mpi.Launch(context.Background(), *ranks, func(world *mpi.Comm) error {
		own := map[string]int{}
		for i := world.Rank(); i < flag.NArg(); i += world.Size() {
			text, err := os.ReadFile(flag.Arg(i))
			if err != nil {
				return err
			}
			for word := range strings.FieldsFuncSeq(strings.ToLower(string(text)), endsWord) {
				own[word]++
			}
		}
		counts, err := mpi.ReduceEncoded(world, own, add, 0) // It is nil at the other ranks.
		words := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
			return cmp.Or(counts[b]-counts[a], strings.Compare(a, b))
		})
		for _, word := range words[:min(*top, uint(len(words)))] {
			fmt.Println(counts[word], word)
		}
		return err
	}); err != nil {
		log.Fatal(err)
	}
}

func endsWord(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsMark(r) }

func add(sum, more map[string]int) map[string]int {
	for word, n := range more {
		sum[word] += n
	}
	return sum
}
