//go:build !linux

package progress

import "runtime"

func yieldCore() { runtime.Gosched() }
