// Package info is the standard's hints: text keys with text values.
package info

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/errclass"
)

// The longest key and value in bytes. With a closing NUL they fill the standard ABI's buffers.
const (
	maxKey   = 255
	MaxValue = 1023
)

// An Info is a set of hints. A nil one has none.
type Info map[string]string

// Check refuses a key or value that the standard does not allow.
func Check(key, value string) error {
	switch {
	case key == "":
		return errclass.New(errclass.InfoKey, "an info key is empty")
	case len(key) > maxKey:
		return errclass.New(errclass.InfoKey, "info key %.32q... has %d bytes, and the limit is %d", key, len(key), maxKey)
	case len(value) > MaxValue:
		return errclass.New(errclass.InfoValue, "the value of info key %q has %d bytes, and the limit is %d", key, len(value), MaxValue)
	}
	return nil
}

// Check refuses the first key or value that the standard does not allow.
func (i Info) Check() error {
	for _, key := range slices.Sorted(maps.Keys(i)) {
		if err := Check(key, i[key]); err != nil {
			return err
		}
	}
	return nil
}

// Word returns a value in lower case and without the spaces round it, or "" if there is none.
func (i Info) Word(key string) string { return strings.ToLower(strings.TrimSpace(i[key])) }

// Bool returns a value that must be true or false, or otherwise if there is none.
func (i Info) Bool(key string, otherwise bool) (bool, error) {
	switch i.Word(key) {
	case "":
		return otherwise, nil
	case "true":
		return true, nil
	case "false":
		return false, nil
	}
	return otherwise, errclass.New(errclass.InfoValue, "info key %q must be true or false, not %q", key, i[key])
}
