package launch

import (
	"testing"

	"github.com/muster-mpi/muster/internal/launch/hostlist"
)

func TestHostHasOneUserWhicheverListNamesIt(t *testing.T) {
	job := Job{Hosts: []hostlist.Host{{Name: "a.invalid"}}, Apps: []App{{Argv: []string{"true"}}}}
	job.Mapping.Pins = []hostlist.Pin{{Host: hostlist.Host{Name: "a.invalid", User: "ada"}}}
	p, err := newPlan(job, nil)
	if err != nil {
		t.Fatal(err)
	}
	if remote, ok := p.node(job.Hosts[0]).executor.(*remoteExecutor); !ok || remote.host.User != "ada" {
		t.Errorf("the login is %+v, want one as ada", remote)
	}
	job.Apps[0].Hosts = []hostlist.Host{{Name: "a.invalid", User: "bob"}}
	if _, err := newPlan(job, nil); err == nil || err.Error() != "a.invalid has two users, bob and ada" {
		t.Errorf("two users gave %v", err)
	}
}
