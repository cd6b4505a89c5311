package comm

import (
	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
)

// The calls of a communicator that has a checker skip the fast paths, so only the general paths test for one. Hidden
// communicators have none.

// noteOn returns the label of a message of buf.
func (c *Comm) noteOn(buf datatype.Buffer) uint64 {
	if c.checker == nil {
		return 0
	}
	return check.Note(buf)
}

// watchLocked shows the checker an operation that has just started.
func (c *Comm) watchLocked(r *request.Request, site errclass.Site, access check.Access) {
	_ = c.checker.Admit(site, access) // A finding fails every wait.
	c.checker.Watch(r, site, c.session.id, access)
}

// watchMessageLocked is watchLocked for the send or receive of buf that site describes.
func (c *Comm) watchMessageLocked(r *request.Request, site errclass.Site, buf datatype.Buffer) {
	c.checker.Follow(r, site)
	if used := (Half{Buf: buf, Peer: site.Peer}).buffers(); site.Direction == errclass.To {
		c.watchLocked(r, site, check.Access{Reads: used})
	} else {
		c.watchLocked(r, site, check.Access{Writes: used})
	}
}

func (h Half) buffers() []datatype.Buffer {
	if h.Peer == request.ProcNull {
		return nil
	}
	return []datatype.Buffer{h.Buf}
}

func (c *Comm) watchCollectiveLocked(r *request.Request, op string) {
	if c.checker != nil {
		c.watchLocked(r, c.Site(op), coll.AccessOf(r))
	}
}
