package file

import (
	"cmp"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
)

const (
	bufferSizeKey  = "cb_buffer_size"
	aggregatorsKey = "cb_nodes"
	bufferingKey   = "collective_buffering"
	permissionsKey = "file_perm"
)

// A buffering says when collective access is two-phase.
type buffering int

const (
	whenInterleaved buffering = iota
	always
	never
)

// hints are the same on every rank. They are replaced, never changed.
type hints struct {
	chunkSize   int // bytes of the file that an aggregator handles at a time
	aggregators int
	buffering   buffering
	permissions fs.FileMode
}

func defaultHints(hosts int) *hints {
	return &hints{chunkSize: 4 << 20, aggregators: hosts, permissions: 0o666}
}

// with returns the hints changed by those that are given. Even with an error the result is not nil.
func (h *hints) with(given info.Info, ranks int) (*hints, error) {
	const largestChunk = 1 << 30
	chunkSize, sizeErr := number(given, bufferSizeKey, 10, 1, h.chunkSize)
	aggregators, aggregatorsErr := number(given, aggregatorsKey, 10, 1, h.aggregators)
	permissions, permissionsErr := number(given, permissionsKey, 8, 0, int(h.permissions))
	changed := &hints{min(chunkSize, largestChunk), min(aggregators, ranks), h.buffering, fs.FileMode(permissions).Perm()}
	on, bufferingErr := given.Bool(bufferingKey, false)
	if on {
		changed.buffering = always
	} else if given.Word(bufferingKey) != "" {
		changed.buffering = never
	}
	return changed, cmp.Or(given.Check(), sizeErr, aggregatorsErr, permissionsErr, bufferingErr)
}

func number(given info.Info, key string, base, least, otherwise int) (int, error) {
	if given.Word(key) == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseInt(given.Word(key), base, 64)
	if err != nil || int(n) < least {
		return otherwise, errclass.New(errclass.InfoValue,
			"info key %q must be a number in base %d, at least %d, not %q", key, base, least, given[key])
	}
	return int(n), nil
}

// vote returns what the ranks must agree on.
func (h *hints) vote(more ...int) []int {
	return append(more, h.chunkSize, h.aggregators, int(h.buffering))
}

// SetInfo changes the hints that are named. It is collective.
func (f *File) SetInfo(op string, given info.Info) error {
	return f.collectively(op, func() error {
		h, err := f.hints.Load().with(given, f.comm.Size())
		if err = f.agree(op, err, h.vote()...); err == nil {
			f.hints.Store(h)
		}
		return err
	})
}

// Info returns the hints in force.
func (f *File) Info(op string) (info.Info, error) {
	return query(f, op, func() (info.Info, error) {
		h := f.hints.Load()
		used := info.Info{
			bufferSizeKey: strconv.Itoa(h.chunkSize), aggregatorsKey: strconv.Itoa(h.aggregators),
			"mpi_memory_alloc_kinds": "mpi,system",
		}
		if len(f.name) <= info.MaxValue {
			used["filename"] = f.name
		}
		if h.buffering != whenInterleaved {
			used[bufferingKey] = strconv.FormatBool(h.buffering == always)
		}
		if f.mode&Create != 0 {
			used[permissionsKey] = fmt.Sprintf("%04o", uint32(h.permissions))
		}
		return used, nil
	})
}
