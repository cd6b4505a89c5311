package info

import "strconv"

// The hint that says what memory a session and its communicators can use.
const MemoryKindsKey, MemoryKinds = "mpi_memory_alloc_kinds", "mpi,system"

// assertions are the promises that the standard lets a program make about its use of a communicator.
var assertions = []string{
	"mpi_assert_allow_overtaking", "mpi_assert_exact_length", "mpi_assert_no_any_source", "mpi_assert_no_any_tag",
	"mpi_assert_strict_persistent_collective_ordering",
}

// ForComm returns those of the hints that a communicator keeps, or nil if there are none.
func (i Info) ForComm() (known Info, err error) {
	if err := i.Check(); err != nil {
		return nil, err
	}
	for _, key := range assertions {
		if i.Word(key) == "" {
			continue
		}
		value, err := i.Bool(key, false)
		if err != nil {
			return nil, err
		}
		if known == nil {
			known = Info{}
		}
		known[key] = strconv.FormatBool(value)
	}
	return known, nil
}

// CommDefaults returns the hints of a communicator that has been given none.
func CommDefaults() Info {
	hints := Info{MemoryKindsKey: MemoryKinds}
	for _, key := range assertions {
		hints[key] = "false"
	}
	return hints
}
