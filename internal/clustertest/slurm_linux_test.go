package clustertest

import (
	"strings"
	"testing"
)

const slurmConf = `ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket=STATE/munge.socket
StateSaveLocation=STATE/slurmctld
SlurmdSpoolDir=STATE/slurmd-%n
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
TmpFS=/run
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
NodeName=a,b CPUs=4
PartitionName=all Nodes=ALL Default=YES
`

const (
	hang       = "env MUSTER_DEADLOCK_GRACE=100ms ring-c hang"
	hangReport = "Muster: deadlock: every rank is blocked and no message is moving\n  rank 0: MPI_Recv from rank 1, tag 7"
)

func newSlurmCluster(t *testing.T) *cluster {
	c := newSSHCluster(t, "munged", "slurmctld", "slurmd", "srun", "sbatch", "salloc", "sinfo")
	c.write("slurm.conf", slurmConf)
	c.head.sh("head -c 128 /dev/urandom >munge.key; chmod 600 munge.key")
	c.head.daemon("munged", `munged --foreground --force --key-file "$PWD/munge.key" --socket "$PWD/munge.socket" \
		--pid-file /run/munged.pid --seed-file /run/munged.seed`)
	c.await("munged", func() bool { return c.head.command("test -S munge.socket").Run() == nil })
	c.head.daemon("slurmctld", "slurmctld -D")
	c.await("slurmctld", func() bool { return c.head.listeners() != "" })
	c.a.daemon("slurmd", "slurmd -D")
	c.b.daemon("slurmd", "slurmd -D")
	c.await("idle nodes", func() bool { return c.head.sh("sinfo --noheader --format='%D %t'") == "2 idle\n" })
	return c
}

func TestRanksStartUnchangedUnderSlurmOrNameTheCure(t *testing.T) {
	c := newSlurmCluster(t)
	const four = "--nodes=2 --ntasks-per-node=2 "

	t.Log("ranks start unchanged under srun --mpi=pmi2")
	for _, program := range programs {
		wantRing(t, c.head.sh("srun --mpi=pmi2 "+four+program), "a", "a", "b", "b")
	}

	t.Log("a long value passes through Slurm's short requests")
	if got := c.head.sh("srun --mpi=pmi2 " + four + "ring-go put"); got != strings.Repeat("intact: true\n", 4) {
		t.Errorf("got %s", got)
	}

	t.Log("the ranks find a deadlock among themselves")
	c.head.wantFailure("srun --mpi=pmi2 "+four+hang, hangReport)

	t.Log("without PMI, several tasks fail and name the cure, and one runs alone")
	for _, program := range programs {
		c.head.wantFailure("srun "+four+program, "use srun --mpi=pmix or --mpi=pmi2")
	}
	wantRing(t, c.head.sh("srun --nodelist=b --ntasks=1 ring-go"), "b")

	t.Log("in a step, mpirun uses the step's nodes")
	wantRing(t, c.head.sh("salloc --quiet "+four+"srun --nodes=1 --ntasks=1 --nodelist=b mpirun -n 2 ring-go"), "b", "b")

	t.Log("in a batch script, a program runs alone, under srun, and under mpirun on the allocation")
	c.write("job", `#!/bin/sh -e
trap 'touch done' EXIT
ring-go >alone
srun --mpi=pmi2 ring-c >under-srun
mpirun ring-c >under-mpirun
`)
	c.head.sh("sbatch " + four + "--output=job.log job")
	c.await("the batch job", func() bool { return c.head.command("test -e done").Run() == nil })
	if log := c.head.sh("cat job.log"); log != "" {
		t.Errorf("the batch job said: %s", log)
	}
	wantRing(t, c.head.sh("cat alone"), "a")
	wantRing(t, c.head.sh("cat under-srun"), "a", "a", "b", "b")
	wantRing(t, c.head.sh("cat under-mpirun"), "a", "a", "b", "b")
}
