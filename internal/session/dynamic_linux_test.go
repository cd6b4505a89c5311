package session_test

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"
)

func TestJobsOnDifferentHostsConnect(t *testing.T) {
	t.Parallel()
	hosts, names := newTwoHosts(t), "MUSTER_NAME_DIR="+t.TempDir()
	hosts.addIPv4()
	hosts.addDecoys()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var both sync.WaitGroup
	for host, args := range map[string][]string{"left": {server, "false"}, "right": {client, "over tcp"}} {
		both.Go(func() {
			cmd := exec.CommandContext(ctx, "ip", append([]string{"netns", "exec", hosts.prefix + host, self}, args...)...)
			cmd.Env = append(append(os.Environ(), roleEnvironment...), names)
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", host, err, output)
			}
		})
	}
	both.Wait()
}
