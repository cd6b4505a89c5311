package libmpi

import (
	"sync"
	"testing"
)

func TestOnlyACertainDeadlockEndsAJobUnasked(t *testing.T) {
	needLibrary(t)
	const brief, endless = "MUSTER_DEADLOCK_GRACE=50ms", "MUSTER_DEADLOCK_GRACE=1h"
	var all sync.WaitGroup // They mostly sleep.
	defer all.Wait()
	for name, c := range map[string]struct {
		scenario, grace, flag string
		status                int
		output                []string
	}{
		"certain": {"deadlock_on_a_tag", endless, "-q", 1, []string{
			`rank 0 has begun`,
			`mpirun: deadlock: .*\n  rank 0: MPI_Waitall for MPI_Irecv from rank 1, tag 7, on MPI_COMM_WORLD, in deadlock_on_a_tag\n +near miss: .* tag 8`,
			`rank 1: MPI_Finalize, in deadlock_on_a_tag: rank 0 has not entered it`,
		}},
		"slow":             {"slow_sender", brief, "--check", 0, []string{`\A\z`}},
		"buffered":         {"both_send_first", brief, "-q", 0, []string{`\A\z`}},
		"unbuffered":       {"both_send_first", endless, "--check", 1, []string{`rank 0: MPI_Send to rank 1`, `works only because sends are buffered`}},
		"thread in time":   {"late_thread", endless, "--check", 0, []string{`\A\z`}},
		"thread too late":  {"late_thread", brief, "-q", 0, []string{`\Ampirun: possible deadlock.*\n.*\n.*\n.*another thread could still act.\n\z`}},
		"port":             {"deadlock_with_a_port", brief, "--check", 1, []string{`though a port is open`}},
		"peer that exited": {"peer_has_exited", brief, "--check", 1, []string{`rank 0: exited\n  rank 1: MPI_Comm_create_from_group, in peer_has_exited: waits for rank 0`}},
	} {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				output, status := try(t, with(c.grace, job("2", c.flag, installed("cases"), c.scenario))...)
				expect(t, output, c.output...)
				if status != c.status {
					t.Errorf("exit status %d, want %d:\n%s", status, c.status, output)
				}
			})
		})
	}
}
