package shm

import (
	"errors"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/errclass"
)

func TestBudgetLeavesMappingsForTheRuntimeAndCountsSeldom(t *testing.T) {
	const limit = 1 << 16
	for programs, want := range map[int]int{100: limit / 2, 50_000: limit*7/8 - 50_000 - 1, 65_000: 0} {
		b, counts := &mappingBudget{}, 0
		b.count = func() (int, int) {
			counts++
			return programs + b.taken, limit
		}
		var err error
		for range limit {
			err = b.take()
		}
		if b.taken != want || counts > 40 || !errors.Is(err, errclass.NoMem) || !strings.Contains(err.Error(), "vm.max_map_count") {
			t.Errorf("beside %d mappings: took %d, want %d; counted %d times; error %v", programs, b.taken, want, counts, err)
		}
		if b.taken > 0 {
			b.giveBack()
			if err := b.take(); err != nil {
				t.Errorf("a mapping that was given back cannot be taken: %v", err)
			}
		}
	}
}
