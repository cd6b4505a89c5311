package main

import (
	"cmp"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/param"
)

// workerStartTime is how long the pods of an MPIJob get to appear in DNS and start sshd.
const workerStartTime = 2 * time.Minute

var accessFlags = []flag{
	{"-launcher-exec -bootstrap-exec", "COMMAND", "run this in place of ssh (default: MUSTER_SSH)",
		func(c *command, v string) error { c.shell = v; return nil }},
	{"-launcher -bootstrap", "ssh|fork", "reach hosts by ssh (or blaunch for lsf, qrsh for sge); with fork, this machine plays every host", (*command).setLauncher},
	{"--prefix", "FOLDER", "on other hosts, prefer FOLDER/bin/mpirun",
		func(c *command, v string) error { c.job.Access.Prefix = v; return nil }},
	{"-s --preload-binary", "", "copy the programs to the other hosts, even if they have them",
		setting(func(c *command) { c.job.Access.Preload = true })},
	{"-iface", "INTERFACES", "the network between hosts; sets " + param.TCPInterfaces.Name,
		func(c *command, v string) error { return c.shared.export(param.TCPInterfaces.Name + "=" + v) }},
	{"--mca --gmca --omca --gomca --prtemca --gprtemca --pmixmca --gpmixmca", nameAndValue,
		"plm_rsh_agent, plm_rsh_args, orte_default_hostfile and mca_base_env_list work; others have no effect", (*command).setMCA},
}

func (c *command) setLauncher(name string) error {
	c.launcher = strings.ToLower(name)
	switch c.launcher {
	case "ssh", "rsh", "fork", "lsf", "sge":
		return nil
	case "slurm":
		return errors.New("mpirun reaches Slurm's nodes by ssh: to have Slurm start the ranks, use srun --mpi=pmi2")
	}
	return errors.New("want ssh, lsf, sge or fork; -launcher-exec names another remote shell")
}

// schedulerShell returns blaunch or qrsh, if -launcher asks for it or the allocation comes with it. The scheduler then
// accounts for the ranks and ends them with the job, and sites that have it often forbid ssh.
func (c *command) schedulerShell() []string {
	if s := schedulerNamed(c.launcher); s != nil {
		return s.shell()
	}
	if s := c.allocatedBy(); c.launcher == "" && s != nil && s.shell != nil && isInstalled(s.shell()[0]) {
		return s.shell()
	}
	return nil
}

func (c *command) setMCA(pair string) error {
	name, value, _ := strings.Cut(pair, "=")
	c.mcaFlags[name] = value
	return nil
}

// mca returns the Open MPI parameter that goes by several names, from the flags or else the environment.
func (c *command) mca(names ...string) string {
	var flagged, ambient string
	for _, name := range names {
		flagged, ambient = cmp.Or(flagged, c.mcaFlags[name]), cmp.Or(ambient, firstSet("OMPI_MCA_"+name, "PRTE_MCA_"+name))
	}
	return cmp.Or(flagged, ambient)
}

// platformOf returns "" for an executable that Go did not build.
func platformOf(path string) string {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return ""
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	return settings["GOOS"] + "/" + settings["GOARCH"]
}

func (c *command) completeAccess() (err error) {
	c.job.Access.PlatformOf = platformOf
	if inKubeflow() {
		c.job.Access.Retry = workerStartTime
	}
	if ports := firstSet("MPIEXEC_PORT_RANGE", "MPICH_PORT_RANGE"); ports != "" && os.Getenv(param.TCPPorts.Name) == "" {
		for i := range c.job.Apps {
			c.job.Apps[i].Env = slices.Insert(c.job.Apps[i].Env, 0, param.TCPPorts.Name+"="+ports)
		}
	}
	if c.launcher == "fork" {
		return nil
	}
	agent, _, _ := strings.Cut(c.mca("plm_rsh_agent", "plm_ssh_agent"), " : ") // a list of alternatives
	shell := cmp.Or(c.shell, os.Getenv(param.SSH.Name), agent)
	if own := c.schedulerShell(); own != nil && (shell == "" || c.launcher != "") {
		own[0] = cmp.Or(c.shell, own[0])
		c.job.Access.Shell = own
		return nil
	}
	shell = cmp.Or(shell, param.SSH.Default)
	options := c.mca("plm_rsh_args", "plm_ssh_args")
	if options == "" && os.Getenv("SLURM_JOB_ID") == "" { // Slurm sets these to options for srun.
		options = firstSet("HYDRA_LAUNCHER_EXTRA_ARGS", "HYDRA_LAUNCH_EXTRA_ARGS", "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS")
	}
	c.job.Access.Shell, err = splitWords(shell + " " + options)
	if err == nil && c.job.Access.Shell == nil {
		err = errors.New("it is empty")
	}
	if err != nil {
		return fmt.Errorf("the remote shell %q: %w", strings.TrimSpace(shell+" "+options), err)
	}
	return nil
}
