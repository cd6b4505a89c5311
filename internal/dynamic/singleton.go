package dynamic

import (
	"fmt"
	"os"

	"github.com/muster-mpi/muster/internal/launch"
)

// ownLauncher makes a process that Muster's mpirun has not started a launcher itself.
func (m *Manager) ownLauncher() *launch.JobTree {
	m.starting.Do(func() { m.children.Store(launch.NewJobTree(m.rank.Settings, m.abortForChild)) })
	return m.children.Load()
}

// abortForChild does not return: a second caller waits for the first to end the process.
func (m *Manager) abortForChild(failure error) {
	m.ending.Do(func() {
		fmt.Fprintln(os.Stderr, failure)
		m.rank.Job.Abort(launch.ExitCode(failure))
	})
}

// AwaitChildren keeps a process that is the launcher of other jobs until they have ended, as mpirun would stay.
// It also waits for the jobs that must still be called off.
func (m *Manager) AwaitChildren() {
	m.spawning.Wait()
	children := m.children.Load()
	if children == nil {
		return
	}
	defer m.expectRemotes()()
	if err := children.Wait(); err != nil {
		m.abortForChild(err)
	}
}
