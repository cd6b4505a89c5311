package param

import (
	"strings"

	"github.com/muster-mpi/muster/internal/errclass"
)

// Pair returns what [Load] takes for a setting that a program names itself. Load passes over other variables, so an
// unknown name must be refused here.
func Pair(name, value string) (string, error) {
	if !strings.HasPrefix(name, prefix) {
		return "", errclass.New(errclass.Arg, "unknown setting %q: the name of each starts with %s", name, prefix)
	}
	if _, known := declared[name]; !known {
		return "", unknown(name)
	}
	return name + "=" + value, nil
}
