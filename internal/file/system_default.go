//go:build !linux

package file

import "errors"

func keepCoherent(int) error { return nil }

func currentSize(fd int) (int, error) { return cachedSize(fd) }

func reserve(int, int) error { return errors.ErrUnsupported }
