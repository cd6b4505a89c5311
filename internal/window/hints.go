package window

import (
	"maps"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/info"
)

const noncontigKey = "alloc_shared_noncontig"

// defaultHints are the standard's. All but noncontigKey are promises of the program, which nothing depends on.
var defaultHints = info.Info{
	"no_locks": "false", "same_size": "false", "same_disp_unit": "false", noncontigKey: "false",
	"accumulate_ordering": "rar,raw,war,waw", "accumulate_ops": "same_op_no_op", "mpi_accumulate_granularity": "0",
}

// knownHints returns those of the hints that a window keeps.
func knownHints(hints info.Info) (info.Info, error) {
	if err := hints.Check(); err != nil {
		return nil, err
	}
	known := info.Info{}
	for key, otherwise := range defaultHints {
		switch word := hints.Word(key); {
		case word == "":
		case otherwise == "false":
			value, err := hints.Bool(key, false)
			if err != nil {
				return nil, err
			}
			known[key] = strconv.FormatBool(value)
		default:
			known[key] = strings.ReplaceAll(word, " ", "")
		}
	}
	return known, nil
}

// SetInfo changes the hints that are named, and ignores those that mean nothing to a window that exists.
func (w *Window) SetInfo(op string, hints info.Info) error {
	return w.withLock(op, func() error {
		known, err := knownHints(hints)
		delete(known, noncontigKey)
		maps.Copy(w.hints, known)
		return err
	})
}

// Info returns a copy of the hints in force, with the defaults.
func (w *Window) Info(op string) (hints info.Info, err error) {
	err = w.withLock(op, func() error {
		hints = maps.Clone(defaultHints)
		hints["mpi_memory_alloc_kinds"] = "mpi,system"
		maps.Copy(hints, w.hints)
		return nil
	})
	return hints, err
}
