package main

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/launch"
)

// The tables below hold every option of Open MPI 4.1, Open MPI 5.0 and Hydra 4 and 5, and Muster's own.
// Command lines are parted by " | ".

// effects pairs command lines with what each must lead to.
var effects = []struct {
	lines string
	get   func(*command) any
	want  string
}{
	{"-n 3 | --n 3 | -np 3 | --np=3 | -c 3 | -n3 | --app apps | -configfile apps", func(c *command) any { return c.job.Apps[0].Count }, "3"},
	{"--wdir d | -wd d", func(c *command) any { return c.job.Apps[0].Dir }, "d"},
	{"--path a:b", func(c *command) any { return c.job.Apps[0].Path }, "[a b]"},
	{"--timeout 9 | --runtime-options timeout=9 | --rtos TIMEOUT=9,show-progress", func(c *command) any { return c.job.Timeout }, "9s"},
	{"-usize 9", func(c *command) any { return c.job.Universe }, "9"},

	{"-x OWN_A=1 | -x OWN_A | -x OWN_* | --set-env OWN_A=1 | -genv OWN_A 1 | -env OWN_A=1 | -genvlist OWN_A | -envlist OWN_A | " +
		"--mca mca_base_env_list OWN_A; | --tune options | -am parameters | --amca parameters", environment, "[OWN_A=1]"},
	{"-genvnone | -envnone | -genvlist A | -genvall -envnone", func(c *command) any { return c.job.Apps[0].CleanEnv }, "true"},
	{"-genvnone -envall | -genvnone -genvall", func(c *command) any { return c.job.Apps[0].CleanEnv }, "false"},
	{"-initial-errhandler MPI_ERRORS_RETURN | --initial-errhandler return", environment,
		"[MUSTER_SPAWNED_WITH=mpi_initial_errhandler=mpi_errors_return]"},
	{"-iface ib0", environment, "[MUSTER_TCP_INTERFACES=ib0]"},
	{"--check", environment, "[MUSTER_CHECK=on]"},
	{"--seed 7", func(c *command) any { return *c.seed }, "7"},
	{"--explore 9", func(c *command) any { return c.runs }, "9"},
	{"--race | --build-flag -race | --build-flag=-race", func(c *command) any { return c.job.Apps[0].BuildFlags }, "[-race]"},
	{"--stats", environment, "[MUSTER_SEND_STATISTICS=on]"},
	{"--trace t.json", environment, "[MUSTER_SEND_TIMELINE=on]"},
	{"--cpu-profile /p", environment, "[MUSTER_CPU_PROFILE=/p]"},

	{"-H a:2,b | --host a,a,b | -hosts a:2,b | -hostlist a:2,b | --hostfile hosts | -machinefile hosts | -f hosts | " +
		"--default-hostfile hosts | -rmk user -f hosts | -H b,a:2 -order-nodes DESCENDING | -H a:2,localhost,b --nolocal | " +
		"-H a:2,localhost,b -skip-launch-node | -H a:2,localhost,b --map-by :NOLOCAL", func(c *command) any { return c.job.Hosts },
		"[{a  0 2 0} {b  0 1 0}]"},
	{"-N 1 | --npernode 1 | -ppn 1 | -perhost 1 | --pernode | --ppr 1:node | --map-by ppr:1:node", slots, "1 "},
	{"--npersocket 2 | --ppr 2:socket | --mapby ppr:2:package", slots, "2 package"},
	{"--bynode | -rr | --map-by node", func(c *command) any { return c.job.Mapping.MapBy }, "node"},
	{"--rank-by node | --rankby NODE", func(c *command) any { return c.job.Mapping.RankBy }, "node"},
	{"--rank-by slot | --rank-by core | --rank-by socket", func(c *command) any { return c.job.Mapping.RankBy }, "slot"},
	{"--rank-by core | --rank-by fill | --rank-by socket:fill", func(c *command) any { return c.job.Placement.RankBy }, "hwthread"},
	{"--rank-by socket | --rank-by package", func(c *command) any { return c.job.Placement.RankBy }, "package"},
	{"--nooversubscribe | --map-by :NOOVERSUBSCRIBE | --bind-to core:no-overload", func(c *command) any { return c.job.Mapping.Strict }, "true"},
	{"--rankfile ranks | -rf ranks | --map-by rankfile:file=ranks | -H a,b -rankmap 1", func(c *command) any { return c.job.Mapping.Pins[0].Host.Name }, "b"},

	{"-launcher-exec x | -bootstrap-exec x | --mca plm_rsh_agent x | --gmca plm_rsh_agent x | --omca plm_rsh_agent x | " +
		"--gomca plm_rsh_agent x | --prtemca plm_ssh_agent x | --gprtemca plm_ssh_agent x", remoteShell, "[x]"},
	{"-launcher ssh | -bootstrap rsh | --pmixmca gds hash | --gpmixmca gds hash", remoteShell, "[ssh]"},
	{"-launcher lsf", remoteShell, "[blaunch]"},
	{"-launcher sge", remoteShell, "[qrsh -inherit -V]"},
	{"-launcher fork", remoteShell, "[]"},
	{"--prefix /p", func(c *command) any { return c.job.Access.Prefix }, "/p"},
	{"-s | --preload-binary", func(c *command) any { return c.job.Access.Preload }, "true"},

	{"--bind-to core | --bindto CORE:overload-allowed | -binding l1dcache | --bind-to-core", binding, "core 0 [] []"},
	{"--bind-to socket | --bind-to-socket | --npersocket 1 | --bind-to package:if-supported", binding, "package 0 [] []"},
	{"--bind-to none | --bind-to board | --npersocket 1 --bind-to none | --bind-to none --npersocket 1", binding, " 0 [] []"},
	{"-bind-to l3ucache:2", binding, "l3cache 2 [] []"},
	{"--cpus-per-proc 2 | --cpus-per-rank 2 | --map-by slot:PE=2 | -bind-to core:2 | --cpus-per-proc 2 --npersocket 1", binding, "core 2 [] []"},
	{"-bind-to rr", binding, string(launch.EachCPU) + " 0 [] []"},
	{"-bind-to user:0+2,1,4-5", binding, " 0 [] [[0 2] [1] [4 5]]"},
	{"--cpu-set 0,2 | --cpu-list 2,0", binding, "share 0 [0 2] []"},
	{"--map-by pe-list=0,2 | --map-by core:PE-LIST=0,2,hwtcpus | --cpu-list 0,2 --bind-to cpu-list", binding, " 0 [0 2] []"},
	{"--map-by pe-list=3,0-1:ordered | --cpu-list 3,0-1 --bind-to cpu-list:ordered", func(c *command) any { return c.job.Placement.RankCPUs }, "[[3] [0] [1]]"},
	{"--bycore | --map-by core:2", func(c *command) any { return c.job.Placement.MapBy }, string(host.Core)},
	{"--map-by core --byslot", func(c *command) any { return c.job.Placement.MapBy }, ""},
	{"-map-by core:2", func(c *command) any { return c.job.Placement.MapWidth }, "2"},
	{"--use-hwthread-cpus | --map-by :HWTCPUS", func(c *command) any { return c.job.Placement.UseThreads }, "true"},
	{"--report-bindings | --display bindings | --bind-to core:report", func(c *command) any { return c.job.Placement.Report }, "true"},
	{"-membind interleave:0-1", func(c *command) any { return c.job.Placement.Memory.Nodes }, "[0 1]"},

	{"--stdin 2", func(c *command) any { return c.job.StdinRank }, "2"},
	{"--tag-output | --output tag | --output TAG-FULLNAME:raw", tagOfRankTwo, "[1,2]<stdout>:"},
	{"--output tag-detailed", tagOfRankTwo, "[1,2][a]<stdout>:"},
	{"--output rank", tagOfRankTwo, "[2]<stdout>:"},
	{"-l | -prepend-rank | -prepend-pattern '[%r] '", tagOfRankTwo, "[2] "},
	{"--timestamp-output | --output tag,timestamp", func(c *command) any { return c.tag.timed }, "true"},
	{"--merge-stderr-to-stdout | --output merge-stderr-to-stdout", func(c *command) any { return c.mergeStderr }, "true"},
	{"--output-directory D | --output-filename D | --output dir=D | --output tag,DIR=D:copy", fileOfRankTwo, "D/1/rank.2/stdout false"},
	{"--output-filename D:nojobid,nocopy | --output dir=D:NOCOPY:nojobid", fileOfRankTwo, "D/rank.2/stdout true"},
	{"--output file=F", fileOfRankTwo, "F.1.2.out false"},
	{"-outfile-pattern o.%r", fileOfRankTwo, "o.2 true"},
	{"-errfile-pattern e.%r", func(c *command) any { return c.files.stderr }, "e.%r"},
	{"-output-from 1", func(c *command) any { return *c.files.shownRank }, "1"},

	{"--with-ft ulfm", func(c *command) any { return c.job.FaultTolerant }, "true"},
	{"--restarts 2", func(c *command) any { return c.restarts }, "2"},
	{"-disable-auto-cleanup | --enable-recovery | --runtime-options recoverable=true", func(c *command) any { return c.job.KeepGoing }, "true"},
	{"--enable-recovery --disable-recovery | -disable-auto-cleanup -enable-auto-cleanup", func(c *command) any { return c.job.KeepGoing }, "false"},
	{"-print-all-exitcodes", func(c *command) any { return c.job.ReportExits }, "true"},

	{"--display-map | --display-devel-map | --display-diffable-map | --display map | --display MAP-DEVEL", shown(launch.Display{Map: true}), "true"},
	{"--display-allocation | --display-devel-allocation | --display allocation", shown(launch.Display{Allocation: true}), "true"},
	{"--display-topo | --display topo=a | --display cpus", shown(launch.Display{Topology: true}), "true"},
	{"-v | --verbose | -verbose", shown(launch.Display{Verbose: true}), "true"},
	{"--output-proctable | --runtime-options output-proctable", shown(launch.Display{PIDs: true}), "true"},
	{"--do-not-launch | --runtime-options donotlaunch", func(c *command) any { return c.job.DryRun }, "true"},
	{"--report-pid +", func(c *command) any { return c.pidFile }, "+"},
	{"-h | --help all | -V | --version | -info | --settings", func(c *command) any { return c.describe != nil }, "true"},
}

const withoutEffect = "--oversubscribe | --allow-run-as-root | --report-state-on-timeout | --get-stack-traces | -pmi-port | " +
	"-memory-alloc-kinds system | --noprefix | --no-app-prefix | -q | --quiet | --no-aggregate-help | -d | --debug-devel | " +
	"--debug-daemons | --debug-daemons-file | --leave-session-attached | --show-progress | -profile | --display-comm | " +
	"--display-comm-finalize | --fwd-environment | --novm | --use-regexp | --fwd-mpirun-port | --do-not-resolve | " +
	"--enable-instant-on-support | --set-sid | --no-ready-msg | --hetero-nodes | -hybrid-hosts | -disable-x | " +
	"-enable-hostname-propagation | -disable-hostname-propagation | -demux poll | -topolib hwloc | -localhost h | -arch x86_64 | " +
	"--personality ompi | --tmpdir /t | -cf c | --cartofile c | --pmix-prefix /p | --app-pmix-prefix /p | --gpu-support true | " +
	"--mca btl ^openib | --forward-signals SIGUSR1,USR2 | --stream-buffering 1 | --map-by :OVERSUBSCRIBE:NOINHERIT | " +
	"--runtime-options recoverable=false,error-nonzero-status,aggregate-help-messages"

// cures has command lines that are refused, by what the message must offer.
var cures = map[string]string{
	"make install":        "--drop-in", // This binary has no C library beside it.
	"mpirun for each job": "--dvm | --hnp u | --daemonize | --system-server | --singleton i | --keepalive p | --report-uri - | --report-events u",
	"MUSTER_NAME_DIR":     "--ompi-server u | -nameserver h:1",
	"--hostfile":          "--add-host a | --add-hostfile f | --max-vm-size 2",
	"--prefix":            "--launch-agent orted",
	"before the program":  "--exec-agent a | --xterm 0 | --unset-env A | --stream-buffering 0 | --debug | --debugger d | -tv",
	"--output-proctable":  "--stop-on-exec | --stop-in-init | --stop-in-app | --forward-signals SIGURG",
	"scp":                 "--preload-files f",
	"--wdir":              "--set-cwd-to-session-dir",
	"PMI_RANK":            "--index-argv-by-rank",
	"MPI_APPNUM":          "--pset p",
	"with -n":             "-soft 1:4",
	"-configfile":         "-file f",
	"-x ":                 "--prepend-env A[:] a | --append-env A[:] a | -enable-x",
	"--tag-output":        "--xml | --xml-file f",
	"dir=FOLDER":          "--output xml",
	"--restarts":          "--max-restarts 2 | --continuous | --runtime-options autorestart",
	"--with-ft":           "--report-child-jobs-separately",
	"--enable-recovery":   "--runtime-options error-nonzero-status=false",
	"MUSTER_CONNECT":      "--spawn-timeout 5",
	"CUDA_VISIBLE":        "-gpus-per-proc 1 | -gpu-subdevs-per-proc 1",
	"user:":               "-bind-to gpu1 | -map-by ib:2 | --map-by dist:span | -bind-to user: | -bind-to user:a",
	"--rankfile":          "--map-by seq | --rank-by span | --rank-by socket:span",
	"--cpu-list":          "--bind-to cpu-list",
	"l3cache":             "-bind-to l4cache",
	"< FILE":              "--stdin all",
	"srun":                "-launcher slurm",
	"-launcher-exec":      "-launcher manual | -launcher ll | -launcher persist",
	"mpi_errors_return":   "-initial-errhandler ignore",
	"NAME = VALUE":        "--tune apps",
}

func environment(c *command) any { return c.job.Apps[0].Env }
func remoteShell(c *command) any { return c.job.Access.Shell }
func slots(c *command) any       { return fmt.Sprint(c.job.Placement.Slots, " ", c.job.Placement.SlotsPer) }

func binding(c *command) any {
	p := c.job.Placement
	return fmt.Sprintf("%s %d %v %v", p.BindTo, p.Width, p.CPUs, p.RankCPUs)
}

var rankTwo = launch.Origin{Rank: 2, Stream: "stdout", Host: "a"}

func tagOfRankTwo(c *command) any { return c.job.Tag(rankTwo) }

func fileOfRankTwo(c *command) any {
	name, only := c.files.name(rankTwo)
	return fmt.Sprint(name, " ", only)
}

func shown(want launch.Display) func(*command) any {
	return func(c *command) any { return c.job.Display == want }
}

func TestEveryFlagWorksOrIsAcceptedOrNamesTheCure(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("OWN_A", "1")
	for _, name := range []string{"MUSTER_SSH", "SGE_ROOT", "LSF_BINDIR"} {
		t.Setenv(name, "")
	}
	for _, s := range schedulers {
		for _, name := range s.variables {
			t.Setenv(name, "")
		}
	}
	for name, text := range map[string]string{
		"apps": "-n 3 true", "hosts": "a:2\nb:1", "ranks": "rank 0=b",
		"options": "# tuned\r\n--mca btl ^tcp -x OWN_A=1\r\n", "parameters": "btl = ^tcp\nmca_base_env_list = OWN_A=1",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	tried := map[string]bool{}
	try := func(line string) (*command, error) {
		words, err := splitWords(line)
		for _, word := range words {
			name, _, _ := strings.Cut(word, "=")
			tried[strings.TrimLeft(name, "-")] = true
		}
		if !strings.HasSuffix(line, " apps") {
			words = append(words, "true")
		}
		c, badLine := parse(words)
		return c, errors.Join(err, badLine)
	}

	for _, effect := range effects {
		for line := range strings.SplitSeq(effect.lines, " | ") {
			if c, err := try(line); err != nil {
				t.Errorf("%s: %v", line, err)
			} else if got := fmt.Sprint(effect.get(c)); got != effect.want {
				t.Errorf("%s: got %q, want %q", line, got, effect.want)
			}
		}
	}
	job := func(line string) launch.Job {
		c, err := try(line)
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		c.job.Redirect, c.job.Access.PlatformOf = nil, nil // Functions cannot be compared.
		return c.job
	}
	for line := range strings.SplitSeq(withoutEffect, " | ") {
		if got, want := job(line), job(""); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", line, got, want)
		}
	}
	for cure, lines := range cures {
		for line := range strings.SplitSeq(lines, " | ") {
			_, err := try(line)
			if _, message, _ := strings.Cut(fmt.Sprint(err), ": "); !strings.Contains(message, cure) {
				t.Errorf("%s: got %v, want a refusal that offers %q", line, err, cure)
			}
		}
	}

	defined := map[string]bool{}
	for _, group := range flagGroups() {
		for _, f := range group.flags {
			for name := range strings.FieldsSeq(f.names) {
				bare := strings.TrimLeft(name, "-")
				if defined[bare] || !tried[bare] {
					t.Errorf("%s is defined twice, or is in none of this test's tables", name)
				}
				defined[bare] = true
			}
		}
	}
}
