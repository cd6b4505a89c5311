//go:build ofi

package dynamic_test

import (
	"path/filepath"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/mpi"
)

// useFabric keeps the fabric within this host, and returns the setting that chooses it.
func useFabric(t *testing.T, provider, domain string) string {
	t.Setenv("MUSTER_OFI_PROVIDER", provider)
	t.Setenv("MUSTER_OFI_DOMAIN", domain)
	t.Setenv("MUSTER_OFI_MODE", "alone")
	return "MUSTER_TRANSPORT=ofi"
}

var fabricClient = define("fabric-client", func(world *mpi.Comm, args []string) {
	all := need(visit(world).Merge(true))
	exercise(all, filepath.Join(nameDir(), "file"))
	r := (*comm.Comm)(all).Owner()
	r.Engine.Lock()
	defer r.Engine.Unlock()
	server := (*comm.Comm)(all).Ranks().Local.Members[0]
	same(r.Table.IsRemote(server), true)
	same(r.Routes.ByFabric(server), args[0] == "by the fabric")
})

func TestJobsConnectByTheFabricIfBothAreOnIt(t *testing.T) {
	fabric := useFabric(t, "tcp;ofi_rxm", "lo")
	for serverSetting, way := range map[string]string{fabric: "by the fabric", overAuto: "by TCP"} {
		served, visited := apart(t, serverSetting, fabric, []string{server, "true"}, []string{fabricClient, way})
		served.succeeds(t)
		visited.succeeds(t)
	}
}

func TestEverythingWorksAcrossJobsOnAFabric(t *testing.T) {
	for provider, domain := range map[string]string{"tcp;ofi_rxm": "lo", "shm": "shm"} {
		fabric := useFabric(t, provider, domain)
		launched(t, launch.Job{}, 2, []string{fabric}, grandparents, filepath.Join(t.TempDir(), "file")).succeeds(t, "children has left")
		alone(t, []string{fabric}, grandparents, filepath.Join(t.TempDir(), "file")).succeeds(t, "grandparents has left")
	}
}

func TestSurvivorsSpawnReplacementsOnAFabric(t *testing.T) {
	fabric := useFabric(t, "tcp;ofi_rxm", "lo")
	launched(t, launch.Job{FaultTolerant: true}, 3, []string{fabric}, veteran, filepath.Join(t.TempDir(), "file")).
		succeeds(t, "recruit has left", "of spawned job 1.*the job goes on")
}
