package mpi

import "github.com/muster-mpi/muster/internal/errclass"

// An Error is a failed call. Its message names the rank, the call and the cause, and it has these fields:
//
//	Op    string // the call, such as "Recv"
//	Class Class
//	Peer  int    // the other rank, or Undefined
//	Err   error  // the cause
type Error = errclass.Error

// A Class is one of the standard's error classes, numbered as in the standard ABI. Ask for one with errors.Is.
type Class = errclass.Class

// The error classes.
const (
	ErrBuffer               = errclass.Buffer               // invalid buffer
	ErrCount                = errclass.Count                // invalid count
	ErrType                 = errclass.Type                 // invalid datatype
	ErrTag                  = errclass.Tag                  // invalid tag
	ErrComm                 = errclass.Comm                 // invalid communicator
	ErrRank                 = errclass.Rank                 // invalid rank
	ErrRequest              = errclass.Request              // invalid request
	ErrRoot                 = errclass.Root                 // invalid root
	ErrGroup                = errclass.Group                // invalid group
	ErrOp                   = errclass.Op                   // invalid reduction operation
	ErrTopology             = errclass.Topology             // invalid topology
	ErrDims                 = errclass.Dims                 // invalid dimensions
	ErrArg                  = errclass.Arg                  // invalid argument
	ErrUnknown              = errclass.Unknown              // unknown error
	ErrTruncate             = errclass.Truncate             // message truncated
	ErrOther                = errclass.Other                // other error
	ErrIntern               = errclass.Intern               // internal error
	ErrPending              = errclass.Pending              // request is pending
	ErrInStatus             = errclass.InStatus             // error code is in the status
	ErrAccess               = errclass.Access               // permission denied
	ErrAmode                = errclass.Amode                // invalid file access mode
	ErrAssert               = errclass.Assert               // invalid assertion
	ErrBadFile              = errclass.BadFile              // invalid file name
	ErrBase                 = errclass.Base                 // invalid base address
	ErrConversion           = errclass.Conversion           // data conversion failed
	ErrDisp                 = errclass.Disp                 // invalid displacement
	ErrDupDatarep           = errclass.DupDatarep           // data representation already defined
	ErrFileExists           = errclass.FileExists           // file exists
	ErrFileInUse            = errclass.FileInUse            // file is in use
	ErrFile                 = errclass.File                 // invalid file
	ErrInfoKey              = errclass.InfoKey              // invalid info key
	ErrInfoNokey            = errclass.InfoNokey            // no such info key
	ErrInfoValue            = errclass.InfoValue            // invalid info value
	ErrInfo                 = errclass.Info                 // invalid info object
	ErrIO                   = errclass.IO                   // input or output failed
	ErrKeyval               = errclass.Keyval               // invalid attribute key
	ErrLocktype             = errclass.Locktype             // invalid lock type
	ErrName                 = errclass.Name                 // no such service name
	ErrNoMem                = errclass.NoMem                // out of memory
	ErrNotSame              = errclass.NotSame              // ranks disagree on a collective call
	ErrNoSpace              = errclass.NoSpace              // no space left
	ErrNoSuchFile           = errclass.NoSuchFile           // no such file
	ErrPort                 = errclass.Port                 // invalid port name
	ErrQuota                = errclass.Quota                // quota exceeded
	ErrReadOnly             = errclass.ReadOnly             // file is read-only
	ErrRMAAttach            = errclass.RMAAttach            // memory cannot be attached
	ErrRMAConflict          = errclass.RMAConflict          // conflicting window accesses
	ErrRMARange             = errclass.RMARange             // access outside the window
	ErrRMAShared            = errclass.RMAShared            // memory cannot be shared
	ErrRMASync              = errclass.RMASync              // wrong window synchronization
	ErrService              = errclass.Service              // invalid service name
	ErrSize                 = errclass.Size                 // invalid size
	ErrSpawn                = errclass.Spawn                // processes could not be spawned
	ErrUnsupportedDatarep   = errclass.UnsupportedDatarep   // unsupported data representation
	ErrUnsupportedOperation = errclass.UnsupportedOperation // unsupported operation
	ErrWin                  = errclass.Win                  // invalid window
	ErrRMAFlavor            = errclass.RMAFlavor            // wrong window flavor
	ErrProcAborted          = errclass.ProcAborted          // a peer process has ended
	ErrValueTooLarge        = errclass.ValueTooLarge        // value too large
	ErrSession              = errclass.Session              // invalid session
	ErrErrhandler           = errclass.Errhandler           // invalid error handler
	ErrABI                  = errclass.ABI                  // ABI mismatch
)

// The error classes of fault tolerance. See [Comm.Revoke] and [Comm.Shrink].
const (
	// ErrProcFailed says that the call depends on a rank that has died.
	ErrProcFailed = errclass.ProcFailed
	// ErrProcFailedPending says that a rank has died which a receive from AnySource might be waiting for. The request
	// is not used up: cancel it, or wait again after [Comm.AckFailed].
	ErrProcFailedPending = errclass.ProcFailedPending
	// ErrRevoked says that some rank has revoked the communicator.
	ErrRevoked = errclass.Revoked
)
