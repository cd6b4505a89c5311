package clustertest

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// timeout bounds every command and wait.
const timeout = time.Minute

// A cluster is a head and two workers on a network that leads nowhere else. All share the folder state.
type cluster struct {
	*testing.T
	state      string
	head, a, b *machine
}

// A machine has its own network, name, mounts and processes. All of them go with its first process, which ends
// when it is killed or the test binary dies.
type machine struct {
	*cluster
	name  string
	first *exec.Cmd
}

const hostsTable = "127.0.0.1 localhost\n10.77.0.1 head\n10.77.0.2 a a.job.ns.svc\n10.77.0.3 b b.job.ns.svc\n10.77.0.9 gone\n"

// bootScript hides what the real machine has in /run and /root. The shell stays, to reap orphans.
const bootScript = `
mount --make-rprivate /
mount -t proc proc /proc
mount -t tmpfs run /run
mount -t tmpfs home /root
mount --bind hosts /etc/hosts
mount --bind nsswitch.conf /etc/nsswitch.conf
[ $0 = head ] || mount -t tmpfs hidden "$1/head"
hostname $0
mkdir /run/sshd /root/.ssh tmp-$0
cp ssh_config /root/.ssh/config
ip link set lo up
echo up
cat
exit`

func newCluster(t *testing.T, commands ...string) *cluster {
	t.Parallel()
	need(t, append(commands, "ip", "nsenter", "unshare", "ssh", "ssh-keygen", "sshd", "make", "cc")...)
	if output, err := exec.Command("unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "true").CombinedOutput(); err != nil {
		lacking(t, "cannot make namespaces: %s", output)
	}
	if err := install(); err != nil {
		t.Fatal(err)
	}
	state, err := os.MkdirTemp(prefix, "") // Unlike t.TempDir, short enough for the paths of sockets.
	if err != nil {
		t.Fatal(err)
	}
	c := &cluster{T: t, state: state}
	c.write("hosts", hostsTable)
	c.write("nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\nhosts: files\n")
	c.write("ssh_config", "Port 2222\nIdentityFile STATE/key\nUserKnownHostsFile STATE/known_hosts\nKexAlgorithms curve25519-sha256\n")
	c.head, c.a, c.b = c.boot("head"), c.boot("a"), c.boot("b")
	c.head.sh(`ssh-keygen -q -t ed25519 -N '' -f key; echo "* $(cat key.pub)" >known_hosts
		ip link add switch type bridge; ip address add 10.77.0.1/24 dev switch; ip link set switch up`)
	for i, m := range []*machine{c.a, c.b} {
		c.plugIn(m, fmt.Sprintf("10.77.0.%d/24", i+2))
	}
	return c
}

// write makes a file in the state folder, whose path takes the place of STATE.
func (c *cluster) write(name, text string) {
	if err := os.WriteFile(filepath.Join(c.state, name), []byte(strings.ReplaceAll(text, "STATE", c.state)), 0o600); err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) boot(name string) *machine {
	m := &machine{c, name, exec.Command("sh", "-ec", bootScript, name, prefix)}
	m.first.Dir, m.first.Stderr = c.state, c.Output()
	m.first.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID,
	}
	_, _ = m.first.StdinPipe()
	output, _ := m.first.StdoutPipe()
	if err := m.first.Start(); err != nil {
		c.Fatal(err)
	}
	c.Cleanup(m.kill)
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		c.Fatalf("%s did not boot", name)
	}
	return m
}

func (c *cluster) plugIn(m *machine, address string) {
	// From outside the head's process namespace, where the worker has an id.
	cable := exec.Command("nsenter", "--net", "--target", c.head.id(),
		"ip", "link", "add", "name", "to-"+m.name, "type", "veth", "peer", "name", "eth0", "netns", m.id())
	if output, err := cable.CombinedOutput(); err != nil {
		c.Fatalf("%v: %s", err, output)
	}
	c.head.sh("ip link set to-" + m.name + " master switch up")
	m.sh("ip address add " + address + " dev eth0; ip link set eth0 up")
}

func (m *machine) id() string { return strconv.Itoa(m.first.Process.Pid) }

func (m *machine) kill() {
	_ = m.first.Process.Kill()
	_ = m.first.Wait()
}

// command runs a script on the machine, in the state folder. Nothing of the test's own environment reaches it.
func (m *machine) command(script string) *exec.Cmd { return m.commandWithin(timeout, script) }

func (m *machine) commandWithin(limit time.Duration, script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	m.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "nsenter", "--target", m.id(), "--net", "--uts", "--mount", "--pid",
		"sh", "-ec", `cd "$0"; `+script, m.state)
	cmd.Env = []string{
		"PATH=" + installed("") + ":" + os.Getenv("PATH"), "HOME=/root", "HEAD=" + filepath.Join(prefix, "head"),
		"SLURM_CONF=" + filepath.Join(m.state, "slurm.conf"),
	}
	cmd.WaitDelay = time.Second
	return cmd
}

// sh returns the standard output of a script that must succeed.
func (m *machine) sh(script string) string {
	m.Helper()
	var stderr strings.Builder
	cmd := m.command(script)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		m.Fatalf("%s on %s: %v\n%s%s", script, m.name, err, output, &stderr)
	}
	return string(output)
}

// wantFailure runs a script that must fail and say why.
func (m *machine) wantFailure(script, cause string) {
	m.Helper()
	if output, err := m.command(script).CombinedOutput(); err == nil || !strings.Contains(string(output), cause) {
		m.Errorf("%s: got %v, want a failure with %q\n%s", script, err, cause, output)
	}
}

// daemon starts a command that lasts as long as the machine. Its log is shown if the test fails.
func (m *machine) daemon(name, command string) {
	log := name + "-" + m.name + ".log"
	m.sh(command + " </dev/null >" + log + " 2>&1 &")
	m.Cleanup(func() {
		if text, _ := os.ReadFile(filepath.Join(m.state, log)); m.Failed() {
			m.Logf("%s:\n%s", log, text)
		}
	})
}

func (m *machine) startSSHD() {
	m.write("sshd_config-"+m.name, `Port 2222
HostKey STATE/key
AuthorizedKeysFile STATE/key.pub
PasswordAuthentication no
UsePAM no
StrictModes no
SetEnv TMPDIR=STATE/tmp-`+m.name+"\n")
	m.daemon("sshd", `"$(command -v sshd)" -D -e -f sshd_config-`+m.name)
	m.await("sshd on "+m.name, func() bool { return m.listeners() != "" })
}

func (m *machine) listeners() string { return m.sh("ss -Hltun") }

func (c *cluster) await(what string, holds func() bool) {
	c.Helper()
	for start := time.Now(); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > timeout {
			c.Fatalf("still waiting for %s", what)
		}
	}
}

// leftovers returns the machine's temporary files, and its processes other than sshd and the two that it booted with.
func (m *machine) leftovers() []string {
	names := strings.Fields(m.sh(`ls -A tmp-` + m.name + `
		for p in /proc/[0-9]*; do [ $p = /proc/1 ] || [ $p = /proc/$$ ] || cat $p/comm 2>/dev/null || :; done`))
	return slices.DeleteFunc(names, func(name string) bool { return name == "cat" || strings.HasPrefix(name, "sshd") })
}

func (c *cluster) awaitNothingLeftOn(machines ...*machine) {
	c.Helper()
	for _, m := range machines {
		c.await("the end of what the job left on "+m.name, func() bool { return len(m.leftovers()) == 0 })
	}
}
