package shm

import (
	"bytes"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
)

// A mappingBudget keeps heap blocks and segments from using up vm.max_map_count, since Go's runtime crashes when it
// cannot map memory. They may take half of the limit, and none of its last eighth.
type mappingBudget struct {
	// count returns how many mappings the process has, and how many it may have.
	count func() (used, limit int)

	mu        sync.Mutex
	taken     int
	allowance int       // how many more may be taken without counting
	nextCount time.Time // counting is slow, so a refusal stands until then
	refusal   error
}

// mappings is process-wide, as the limit is. Most programs never use up its first allowance.
var mappings = &mappingBudget{count: countMappings, allowance: 256}

func (b *mappingBudget) take() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.allowance == 0 && time.Now().After(b.nextCount) {
		used, limit := b.count()
		// Half of the room, since the program maps memory too.
		if b.allowance = max(min(limit/2-b.taken, (limit-limit/8-used)/2), 0); b.allowance == 0 {
			b.nextCount = time.Now().Add(time.Second)
			b.refusal = errclass.New(errclass.NoMem,
				"the process has %d memory mappings, %d of them for windows and blocks, and vm.max_map_count is %d: free some, or raise that limit",
				used, b.taken, limit)
		}
	}
	if b.allowance == 0 {
		return b.refusal
	}
	b.allowance--
	b.taken++
	return nil
}

func (b *mappingBudget) giveBack() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.allowance++
	b.taken--
}

// countMappings assumes Linux's default limit and an empty process where /proc cannot be read.
func countMappings() (used, limit int) {
	text, _ := os.ReadFile("/proc/sys/vm/max_map_count")
	limit, err := strconv.Atoi(string(bytes.TrimSpace(text)))
	if err != nil {
		limit = 65530
	}
	maps, _ := os.ReadFile("/proc/self/maps")
	return bytes.Count(maps, []byte{'\n'}), limit
}
