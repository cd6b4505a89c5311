//go:build !amd64 && !arm64

package reduce

// On other processors the mode is neither read nor set.

func control() uint64                     { return 0 }
func setControl(uint64)                   {}
func modeOf(uint64) Mode                  { return 0 }
func withMode(bits uint64, _ Mode) uint64 { return bits }
