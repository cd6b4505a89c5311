package check

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// mostLoans is how many one-sided and file accesses of a rank have their buffers watched at a time.
const mostLoans = 1 << 16

// A Loan is the buffers that a one-sided or file access has from the program until it is complete.
type Loan struct {
	op      operation
	sums    [2]uint32       // of what it reads and writes
	copy    datatype.Buffer // gets the result, so that any change to the program's buffer is the program's
	unguard func()
	checker *Checker // nil once the loan has ended
}

// Lend admits an access, and watches its buffers until the loan ends. If it has a buffer to write and result is not nil,
// result is replaced with a copy. The loan is nil with a finding, and past the limit.
func (c *Checker) Lend(call Call, access Access, result *datatype.Buffer) (*Loan, error) {
	if err := c.AdmitCall(call, access); err != nil || c.loans == mostLoans {
		return nil, err
	}
	l := &Loan{op: operation{call: call, access: access}, checker: c, unguard: func() {}}
	l.sums[0] = checksum(access.Reads)
	if result != nil && len(access.Writes) > 0 && result.Size() > 0 {
		l.sums[1], l.copy = checksum(access.Writes), datatype.FromBytes(make([]byte, result.Size()))
		datatype.Copy(l.copy, *result) // What the access does not fill keeps its value.
		if !anyOverlap(access.Reads, access.Writes) {
			l.unguard = guard(*result)
		}
		*result = l.copy
	}
	c.loans++
	c.index(&l.op)
	return l, nil
}

// Ended reports whether Return or Abandon has been called. Like them, it accepts nil.
func (l *Loan) Ended() bool { return l == nil || l.checker == nil }

// Abandon stops watching the buffers of an access that may have failed. If it completes all the same, Return still
// delivers its result.
func (l *Loan) Abandon() {
	if !l.Ended() {
		l.unguard()
		l.checker.forget(&l.op)
		l.checker.loans--
		l.checker = nil
	}
}

// Return ends the loan of an access that is complete, and delivers its result. It reports a buffer that has changed,
// and returns the finding.
func (l *Loan) Return() error {
	if l == nil {
		return nil
	}
	c, call, access, result := l.checker, l.op.call, l.op.access, l.copy
	l.Abandon()
	l.copy = datatype.Buffer{}
	changed := func(role string, buffers []datatype.Buffer) error {
		return c.Report(Finding(call.Site, errclass.Buffer, "the %s buffer%s was changed before the operation was completed",
			role, call.describe(buffers[0])))
	}
	switch {
	case c != nil && checksum(access.Reads) != l.sums[0]:
		return changed(call.Roles.Read, access.Reads)
	case result.Size() == 0:
	case c != nil && checksum(access.Writes) != l.sums[1]:
		return changed(call.Roles.Written, access.Writes)
	default:
		datatype.Copy(access.Writes[0], result)
	}
	return nil
}
