package codec

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A pathError is a failure at some place inside a value.
type pathError struct {
	steps []string // such as ".Name" and "[3]", the innermost first
	cause error
}

func (e *pathError) Unwrap() error { return e.cause }

func (e *pathError) Error() string {
	const shown = 6 // at each end of a long path
	steps := slices.Clone(e.steps)
	slices.Reverse(steps)
	if len(steps) > 2*shown {
		steps = slices.Replace(steps, shown, len(steps)-shown, " ... ")
	}
	path := strings.Join(steps, "")
	if field, ok := strings.CutPrefix(path, "."); ok {
		return fmt.Sprintf("field %s: %v", field, e.cause)
	}
	return fmt.Sprintf("element %s: %v", path, e.cause)
}

// inside puts a step before the path of err.
func inside(step string, err error) error {
	e, ok := err.(*pathError) //nolint:errorlint // One that a type's own method wrapped has its own path.
	if !ok {
		e = &pathError{cause: err}
	}
	e.steps = append(e.steps, step)
	return e
}

func atIndex(i int, err error) error { return inside(fmt.Sprintf("[%d]", i), err) }

func atKey(key reflect.Value, err error) error {
	if key.Kind() == reflect.String {
		return inside(fmt.Sprintf("[%.40q]", key.String()), err)
	}
	return inside(fmt.Sprintf("[%.40s]", fmt.Sprint(key)), err)
}

var (
	errCycle   = errors.New("the value contains itself")
	errTooDeep = fmt.Errorf("the value nests more than %d deep", MaxDepth)
)
