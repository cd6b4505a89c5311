//go:build !linux

package tools

import "time"

// awaitReader does nothing, since only Linux tells a pipe's writer how much is unread.
func awaitReader(int, time.Duration) {}
