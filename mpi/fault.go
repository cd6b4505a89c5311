package mpi

import "github.com/muster-mpi/muster/internal/trace"

// Revoke ends the use of c at all its ranks: their pending and later messages, collectives and constructors fail with
// [ErrRevoked]. One rank calls it, usually after [ErrProcFailed], to release those that would wait for it in vain, and
// it does not wait for them. [Comm.Agree], [Comm.Shrink] and the calls that do not communicate still work.
func (c *Comm) Revoke() error {
	if trace.On() {
		defer trace.Begin("Revoke", c).End()
	}
	return c.inner().Revoke()
}

// IsRevoked reports whether the news of a [Comm.Revoke] has reached the caller.
func (c *Comm) IsRevoked() (bool, error) { return c.inner().IsRevoked() }

// Shrink returns a communicator of the ranks of c that have not died, in the same order. Every live rank calls it, and
// all get the same group, also if c is revoked or more ranks die meanwhile. A rank that dies during the call may still
// be in the result. Name, attributes and topology are not inherited. On an intercommunicator whose remote group has
// died out, it returns [ErrProcFailed].
func (c *Comm) Shrink() (*Comm, error) {
	if trace.On() {
		defer trace.Begin("Shrink", c).End()
	}
	return publicComm(c.inner().Shrink("Shrink"))
}

// Ishrink starts a [Comm.Shrink]. The new communicator can be used once the request has completed.
func (c *Comm) Ishrink() (*Comm, Request) {
	if trace.On() {
		defer trace.Begin("Ishrink", c).End()
	}
	made, h := c.inner().Ishrink("Ishrink")
	return (*Comm)(made), Request(h)
}

// Agree returns the bitwise AND of the flags that the ranks give; on an intercommunicator, the remote ranks. Every live
// rank calls it, and all get the same result and the same error, also if c is revoked or ranks die meanwhile.
//
// The error is [ErrProcFailed] if a rank has died that not every caller had acknowledged with [Comm.AckFailed]. The
// result is good even then, and [Comm.Failed] includes that rank afterwards.
func (c *Comm) Agree(flag uint32) (uint32, error) {
	if trace.On() {
		defer trace.Begin("Agree", c).End()
	}
	_, err := c.inner().Iagree("Agree", &flag).Wait()
	return flag, err
}

// Iagree starts a [Comm.Agree], whose result replaces *flag when the request completes.
func (c *Comm) Iagree(flag *uint32) Request {
	if trace.On() {
		defer trace.Begin("Iagree", c).End()
	}
	return Request(c.inner().Iagree("Iagree", flag))
}

// Failed returns the ranks of c that the caller knows to have died, in the order in which it learnt so. For an
// intercommunicator they are those of both groups. It does not communicate, so another rank may know more or less.
func (c *Comm) Failed() (*Group, error) { return publicGroup(c.inner().Failed("Failed", false)) }

// AckFailed acknowledges the first count ranks of [Comm.Failed], or all if there are fewer, and returns how many are
// acknowledged now. Those deaths no longer disturb receives from AnySource, or [Comm.Agree].
func (c *Comm) AckFailed(count int) (int, error) { return c.inner().AckFailed("AckFailed", count) }
