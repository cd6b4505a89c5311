//go:build !linux

package host

import "errors"

// AllowedCPUs returns every CPU: this system has no affinity masks.
func AllowedCPUs() []int { return everyCPU() }

// ApplyToThread fails: this system has no memory policies.
func (MemoryPolicy) ApplyToThread() error { return errors.ErrUnsupported }

// BindThread fails: this system has no affinity masks.
func BindThread([]int) error { return errors.ErrUnsupported }
