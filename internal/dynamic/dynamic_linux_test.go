package dynamic_test

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/testenv/twohosts"
)

func TestJobsOnDifferentHostsConnect(t *testing.T) {
	t.Parallel()
	hosts, names := twohosts.New(t), "MUSTER_NAME_DIR="+t.TempDir()
	hosts.AddIPv4()
	hosts.AddDecoys()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var both sync.WaitGroup
	for host, args := range map[string][]string{"left": {server, "false"}, "right": {client, "over tcp"}} {
		both.Go(func() {
			cmd := exec.CommandContext(ctx, "ip", append([]string{"netns", "exec", hosts.Prefix + host, self}, args...)...)
			cmd.Env = append(append(os.Environ(), roleEnvironment...), names)
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", host, err, output)
			}
		})
	}
	both.Wait()
}
