//go:build !linux

package pmi

// LauncherPID is needed only on Linux.
func LauncherPID(func(string) string) int { return 0 }
