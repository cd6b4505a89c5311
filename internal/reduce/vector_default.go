//go:build !amd64 && !arm64

package reduce

import "github.com/muster-mpi/muster/internal/datatype"

func vectorLoops(datatype.Kind) map[code]loop { return nil }
