// Package stack makes room on a goroutine's stack for a C program's signal handlers.
package stack

// Grow makes the caller's stack at least size bytes long, up to 64 MiB. It touches none of the new pages.
func Grow(size int) {
	switch {
	case size > 16<<20:
		growTo64MiB()
	case size > 8<<20:
		growTo16MiB()
	case size > 1<<20:
		growTo8MiB()
	case size > 0:
		growTo1MiB()
	}
}

func growTo1MiB()
func growTo8MiB()
func growTo16MiB()
func growTo64MiB()
