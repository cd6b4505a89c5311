package request

// The standard ABI's values for ranks and tags that are not real ones.
const (
	AnySource = -1
	AnyTag    = -2
	ProcNull  = -3
	Undefined = -32766
)

// A Status is the outcome of an operation.
type Status struct {
	Source, Tag int
	Cancelled   bool

	bytes int
	err   error
}

// Empty is the status of a null request.
func Empty() Status { return Status{Source: AnySource, Tag: AnyTag} }

// Set makes s the status of a message. It stores field by field: copying a struct that was just built stalls the
// processor.
func (s *Status) Set(source, tag, bytes int) {
	s.Source, s.Tag, s.Cancelled, s.bytes, s.err = source, tag, false, bytes, nil
}

func (s *Status) clear() { s.Set(AnySource, AnyTag, 0) }

// fail makes s, which may be nil, the status of a call that has no outcome but err.
func (s *Status) fail(err error) error {
	if s != nil {
		s.clear()
		s.err = err
	}
	return err
}

// FromNullProcess is the status of a receive from ProcNull.
func FromNullProcess() Status { return Status{Source: ProcNull, Tag: AnyTag} }

// Bytes returns the packed size of the data that was moved.
func (s Status) Bytes() int { return s.bytes }

// SetBytes sets the packed size of the data that was moved.
func (s *Status) SetBytes(n int) { s.bytes = n }

// Err returns why the operation failed, or nil.
func (s Status) Err() error { return s.err }

// SetErr records why the operation failed.
func (s *Status) SetErr(err error) { s.err = err }
