package dynamic_test

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/transport/secure"
	"github.com/muster-mpi/muster/mpi"
)

// The root has all that the launcher has seen, the port's name too, but the child is told of another key.
var outsider = define("outsider", func(world *mpi.Comm, _ []string) {
	args := []string{"MUSTER_SPAWNED_BY=" + need(secure.NewKey()).Public().String(), self, roleFlag + "outsider"}
	refused(mpi.ErrSpawn, "does not take")(world.Spawn("env", args, 1, nil, 0))
	ok(world.Abort(7))
})

func TestNameOfASpawnedJobsPortAdmitsNobodyButTheRoot(t *testing.T) {
	t.Parallel()
	if o := launched(t, launch.Job{}, 1, nil, outsider); launch.ExitCode(o.err) != 7 {
		t.Errorf("%v\n%s", o.err, o.output)
	}
}

var disagreeing = define("disagreeing", func(world *mpi.Comm, args []string) {
	var conn net.Conn
	if path := args[1]; args[0] == "listens" {
		conn = need(need(net.Listen("unix", path)).Accept())
	} else {
		eventually("the socket", func() bool {
			conn, _ = net.Dial("unix", path)
			return conn != nil
		})
	}
	refused(mpi.ErrOther, "give both the same MUSTER_TCP_ENCRYPTION")(world.Session().Join(conn))
})

func TestJobsThatDisagreeOnEncryptionBothFailToJoin(t *testing.T) {
	t.Parallel()
	folder := need(os.MkdirTemp("", "join")) // The path of a socket must be short.
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "socket")
	other := make(chan outcome)
	go func() {
		other <- alone(t, []string{overTCP, "MUSTER_TCP_ENCRYPTION=always"}, disagreeing, "listens", path)
	}()
	first := alone(t, []string{overTCP, "MUSTER_TCP_ENCRYPTION=off"}, disagreeing, "dials", path)
	(<-other).succeeds(t)
	first.succeeds(t)
}
