//go:build !linux

package host

import "errors"

// AllowedCPUs returns every CPU: this system has no affinity masks.
func AllowedCPUs() []int { return everyCPU() }

// BindThread fails: this system has no affinity masks.
func BindThread([]int) error { return errors.ErrUnsupported }
