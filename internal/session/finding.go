package session

import (
	"fmt"
	"os"
	"time"
)

// endOnFinding ends the job for a finding of the checker, whatever the program would do about an error.
func (p *Process) endOnFinding(finding error) {
	if flush := p.Binding.FlushOutput; flush != nil {
		attempt(time.Second/4, flush) // A thread that reads its input holds a stream's lock.
	}
	fmt.Fprintln(os.Stderr, finding)
	p.Abort(1)
}
