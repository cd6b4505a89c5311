//go:build !linux

package progress

import "runtime"

func yieldCore() { runtime.Gosched() }

func currentCPU() int { return 0 }

func moveToCPU(int) {}
