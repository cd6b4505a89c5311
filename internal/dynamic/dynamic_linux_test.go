package dynamic_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/testenv/twohosts"
)

func TestJobsOnDifferentHostsConnectAndCanBeOverheardOnlyWithEncryptionOff(t *testing.T) {
	t.Parallel()
	hosts := twohosts.New(t)
	hosts.AddIPv4()
	hosts.AddDecoys()
	capture := hosts.Capture()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	for _, setting := range []string{"", "off"} {
		env := slices.Concat(os.Environ(), roleEnvironment, []string{"MUSTER_NAME_DIR=" + t.TempDir(), "MUSTER_TCP_ENCRYPTION=" + setting})
		var both sync.WaitGroup
		for host, args := range map[string][]string{"left": {server, "false"}, "right": {client, "over tcp"}} {
			both.Go(func() {
				cmd := exec.CommandContext(ctx, "ip", append([]string{"netns", "exec", hosts.Prefix + host, self}, args...)...)
				cmd.Env = env
				if output, err := cmd.CombinedOutput(); err != nil {
					t.Errorf("%s: %v\n%s", host, err, output)
				}
			})
		}
		both.Wait()
		packets := capture()
		for what, text := range map[string][]byte{
			"the call at the port": []byte("muster handshake"),
			"rank 1's message":     bytes.Repeat(binary.NativeEndian.AppendUint64(nil, 1), 16),
		} {
			if found := bytes.Contains(packets, text); found != (setting == "off") {
				t.Errorf("with the setting %q, finding %s is %v", setting, what, found)
			}
		}
	}
}
