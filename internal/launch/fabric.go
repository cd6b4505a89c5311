package launch

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/param"
)

// fabricEnv returns what the compiler's environment needs to link in the fabric that an app's ranks will ask for.
func (a App) fabricEnv(ctx context.Context) []string {
	settings, _ := param.Load(slices.Concat(os.Environ(), a.Env)) // The ranks report a bad setting.
	fabric := param.Transport.In(settings)
	if !slices.Contains(param.Fabrics, fabric) {
		return nil
	}
	output, _ := exec.CommandContext(ctx, "go", "env", "GOFLAGS").Output() // The build reports a missing go.
	flags, tags := strings.Fields(string(output)), fabric
	for _, flag := range flags {
		if others, ok := strings.CutPrefix(strings.TrimLeft(flag, "-"), "tags="); ok {
			tags = others + "," + fabric
		}
	}
	return []string{"CGO_ENABLED=1", "GOFLAGS=" + strings.Join(append(flags, "-tags="+tags), " ")}
}
