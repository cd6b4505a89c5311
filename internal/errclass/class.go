// Package errclass defines MPI's error classes and the error type that carries them.
package errclass

import "strconv"

// A Class is one of the standard's error classes, numbered as in the standard ABI.
// It is an error itself, so that errors.Is can ask for it.
type Class int

// The classes, in the order of their numbers.
const (
	Success Class = iota
	Buffer
	Count
	Type
	Tag
	Comm
	Rank
	Request
	Root
	Group
	Op
	Topology
	Dims
	Arg
	Unknown
	Truncate
	Other
	Intern
	Pending
	InStatus
	Access
	Amode
	Assert
	BadFile
	Base
	Conversion
	Disp
	DupDatarep
	FileExists
	FileInUse
	File
	InfoKey
	InfoNokey
	InfoValue
	Info
	IO
	Keyval
	Locktype
	Name
	NoMem
	NotSame
	NoSpace
	NoSuchFile
	Port
	Quota
	ReadOnly
	RMAAttach
	RMAConflict
	RMARange
	RMAShared
	RMASync
	Service
	Size
	Spawn
	UnsupportedDatarep
	UnsupportedOperation
	Win
	RMAFlavor
	ProcAborted
	ValueTooLarge
	Session
	Errhandler
	ABI
)

// The classes of fault tolerance, which the standard ABI does not have. The numbers are Open MPI's.
const (
	ProcFailed Class = 75 + iota
	ProcFailedPending
	Revoked
)

var descriptions = [...]string{
	Success:              "no error",
	Buffer:               "invalid buffer",
	Count:                "invalid count",
	Type:                 "invalid datatype",
	Tag:                  "invalid tag",
	Comm:                 "invalid communicator",
	Rank:                 "invalid rank",
	Request:              "invalid request",
	Root:                 "invalid root",
	Group:                "invalid group",
	Op:                   "invalid reduction operation",
	Topology:             "invalid topology",
	Dims:                 "invalid dimensions",
	Arg:                  "invalid argument",
	Unknown:              "unknown error",
	Truncate:             "message truncated",
	Other:                "other error",
	Intern:               "internal error",
	Pending:              "request is pending",
	InStatus:             "error code is in the status",
	Access:               "permission denied",
	Amode:                "invalid file access mode",
	Assert:               "invalid assertion",
	BadFile:              "invalid file name",
	Base:                 "invalid base address",
	Conversion:           "data conversion failed",
	Disp:                 "invalid displacement",
	DupDatarep:           "data representation already defined",
	FileExists:           "file exists",
	FileInUse:            "file is in use",
	File:                 "invalid file",
	InfoKey:              "invalid info key",
	InfoNokey:            "no such info key",
	InfoValue:            "invalid info value",
	Info:                 "invalid info object",
	IO:                   "input or output failed",
	Keyval:               "invalid attribute key",
	Locktype:             "invalid lock type",
	Name:                 "no such service name",
	NoMem:                "out of memory",
	NotSame:              "ranks disagree on a collective call",
	NoSpace:              "no space left",
	NoSuchFile:           "no such file",
	Port:                 "invalid port name",
	Quota:                "quota exceeded",
	ReadOnly:             "file is read-only",
	RMAAttach:            "memory cannot be attached",
	RMAConflict:          "conflicting window accesses",
	RMARange:             "access outside the window",
	RMAShared:            "memory cannot be shared",
	RMASync:              "wrong window synchronization",
	Service:              "invalid service name",
	Size:                 "invalid size",
	Spawn:                "processes could not be spawned",
	UnsupportedDatarep:   "unsupported data representation",
	UnsupportedOperation: "unsupported operation",
	Win:                  "invalid window",
	RMAFlavor:            "wrong window flavor",
	ProcAborted:          "a peer process has ended",
	ValueTooLarge:        "value too large",
	Session:              "invalid session",
	Errhandler:           "invalid error handler",
	ABI:                  "ABI mismatch",
	ProcFailed:           "a process has failed",
	ProcFailedPending:    "a process has failed, and the request is still pending",
	Revoked:              "the communicator has been revoked",
}

// Known reports whether c is one of the classes above.
func Known(c Class) bool { return uint(c) < uint(len(descriptions)) && descriptions[c] != "" }

func (c Class) Error() string {
	if !Known(c) {
		return "error class " + strconv.Itoa(int(c))
	}
	return descriptions[c]
}
