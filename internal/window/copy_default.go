//go:build !amd64

package window

// Copy is the built-in copy for two slices of one length.
func Copy(dst, src []byte) { copy(dst, src) }
