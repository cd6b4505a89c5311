package main

// The flags of Open MPI and Hydra that have nothing to act on here. What is done anyway, or only tunes and debugs
// their daemons, is accepted. What would change the job is refused, with the way to the same end.

var ignoredFlags = []flag{
	{"--oversubscribe --allow-run-as-root", "", "both are allowed anyway", ignore},
	{"--report-state-on-timeout --get-stack-traces", "", "at a timeout mpirun always says what each rank was doing", ignore},
	{"-pmi-port", "", "ranks get PMI on a descriptor", ignore},
	{"-memory-alloc-kinds", "KINDS", "there is only the host's memory", ignore},
	{"--noprefix --no-app-prefix -q --quiet --no-aggregate-help", "", "", ignore},
	{"-d --debug-devel --debug-daemons --debug-daemons-file", "", "", ignore},
	{"--leave-session-attached --show-progress -profile", "", "", ignore},
	{"--display-comm --display-comm-finalize --fwd-environment", "", "", ignore},
	{"--novm --use-regexp --fwd-mpirun-port --do-not-resolve", "", "", ignore},
	{"--enable-instant-on-support --set-sid --no-ready-msg", "", "", ignore},
	{"--hetero-nodes -hybrid-hosts -disable-x", "", "", ignore},
	{"-enable-hostname-propagation -disable-hostname-propagation", "", "", ignore},
	{"-demux -topolib -localhost -arch --personality --tmpdir", "VALUE", "", ignore},
	{"-cf --cartofile --pmix-prefix --app-pmix-prefix --gpu-support", "VALUE", "", ignore},
}

func ignore(*command, string) error { return nil }

// refusedFlags has the cure in place of the help, and no apply.
var refusedFlags = []flag{
	{names: "--dvm --hnp --daemonize --system-server --singleton --keepalive --report-uri --report-events",
		help: "Muster has no resident daemon: run mpirun for each job"},
	{names: "--ompi-server -nameserver", help: "to share published names between jobs, set MUSTER_NAME_DIR to a shared folder"},
	{names: "--add-host --add-hostfile --max-vm-size", help: "name all the hosts, and only those, with --host or --hostfile"},
	{names: "--launch-agent", help: "--prefix says where mpirun is on the other hosts, and MUSTER_SSH how to reach them"},
	{names: "--exec-agent", help: "put the agent before the program: mpirun AGENT PROGRAM"},
	{names: "--preload-files", help: "mpirun copies only programs: keep the files on a shared file system, or copy them with scp"},
	{names: "--set-cwd-to-session-dir", help: "there is no session folder: name a folder with --wdir"},
	{names: "--index-argv-by-rank", help: "a rank finds its number in PMI_RANK"},
	{names: "--pset", help: "the process sets are mpi://WORLD and mpi://SELF: split a communicator by MPI_APPNUM"},
	{names: "-soft", help: "give the count with -n"},
	{names: "-file", help: "name a file of programs with -configfile"},
	{names: "--unset-env", help: "put env -u NAME before the program, or name the variables to keep with -genvlist"},
	{names: "--prepend-env --append-env", help: `give the whole value, as in -x PATH="/opt/bin:$PATH"`},
	{names: "--xml --xml-file", help: "there is no XML output: --tag-output marks each line, and --output-directory keeps the ranks apart"},
	{names: "--xterm", help: "put xterm -e before the program"},
	{names: "-enable-x", help: "X is not forwarded: name a display that the hosts can reach, with -x DISPLAY=HOST:0"},
	{names: "--debug --debugger -tv --stop-on-exec --stop-in-init --stop-in-app",
		help: "put the debugger before the program, or attach it to an id from --output-proctable; -v shows what mpirun does"},
	{names: "--max-restarts --continuous", help: "single ranks are not restarted: --restarts COUNT starts the whole job again"},
	{names: "--report-child-jobs-separately", help: "a spawned job's failure ends all jobs: --with-ft ulfm lets the others survive it"},
	{names: "--spawn-timeout", help: "set MUSTER_CONNECT_TIMEOUT for spawned jobs, and MUSTER_SSH_TIMEOUT for logins"},
	{names: "-gpus-per-proc -gpu-subdevs-per-proc", help: "set CUDA_VISIBLE_DEVICES from MPI_LOCALRANKID in a wrapper script"},
}
