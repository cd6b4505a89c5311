package pmi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// events passes on what a rank tells the server.
type events chan string

func (e events) Init()          { e <- "init" }
func (e events) Barrier()       { e <- "barrier" }
func (e events) Resume()        { e <- "resume" }
func (e events) Finalize()      { e <- "finalize" }
func (e events) Abort(code int) { e <- fmt.Sprint("abort ", code) }

// strictConn fails the test on a write that Slurm, Hydra or Flux would misread.
type strictConn struct {
	net.Conn
	t *testing.T
}

var portableLine = regexp.MustCompile(`^cmd=\w+( \w+=[^\s=;\\]+)*\n$`)

func (c strictConn) Write(line []byte) (int, error) {
	if len(line) > 1024 || !portableLine.Match(line) {
		c.t.Errorf("a request of %d bytes is not portable: %q", len(line), line)
	}
	return c.Conn.Write(line)
}

func join(t *testing.T, s *Server, rank int) (*Client, events) {
	t.Helper()
	near, far := net.Pipe()
	t.Cleanup(func() { near.Close() })
	heard := make(events, 16)
	go func() { _ = s.Serve(far, rank+10, heard) }()
	c, err := Greet(strictConn{near, t}, rank, s.size)
	if err != nil {
		t.Fatal(err)
	}
	return c, heard
}

func TestAnyBytesReachEveryRankInLinesThatEveryServerTakes(t *testing.T) {
	lengths := []int{0, 1, 480, 481, 100_000}
	s := NewServer(make([]int, len(lengths)), 9)
	s.jobName = strings.Repeat("j", maxJobName-1)
	key := strings.Repeat("k", 51)
	value := func(rank int) []byte { return bytes.Repeat([]byte("\x00 =;\\\n\xff"), 20_000)[:lengths[rank]] }
	var ranks sync.WaitGroup
	for rank := range lengths {
		c, _ := join(t, s, rank)
		if c.pmi1.jobName != s.jobName || c.AppNum() != rank+10 || c.UniverseSize() != 9 {
			t.Errorf("rank %d learnt %+v", rank, c)
		}
		ranks.Go(func() {
			err := errors.Join(c.Put(key, value(rank)), c.Barrier())
			for peer := range lengths {
				if got, err := c.Get(peer, key); err != nil || !bytes.Equal(got, value(peer)) {
					t.Errorf("rank %d got %d bytes from %d: %v", rank, len(got), peer, err)
				}
			}
			if err := errors.Join(err, c.Barrier(), c.Finalize()); err != nil {
				t.Error(err)
			}
		})
	}
	ranks.Wait()
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestBadAndMissingKeysAreErrors(t *testing.T) {
	c, _ := join(t, NewServer([]int{0}, 1), 0)
	for _, key := range []string{"a b", "a=b", "a~1", "a\n", strings.Repeat("k", 54)} {
		wantError(t, c.Put(key, nil), "PMI key")
	}
	_, err := c.Get(0, "absent")
	wantError(t, err, "key absent-0: PMI get: the launcher refused: key_not_found")
}

func TestAbortIsHeardWhileTheRankWaitsInABarrier(t *testing.T) {
	c, heard := join(t, NewServer([]int{0, 0}, 2), 0)
	go func() { _ = c.Barrier() }()
	if got := <-heard + " " + <-heard; got != "init barrier" {
		t.Fatal(got)
	}
	c.Abort(42)
	if got := <-heard; got != "abort 42" {
		t.Error(got)
	}
}

func TestConnectNamesWhatIsWrongWithTheEnvironment(t *testing.T) {
	connect := func(fd, rank, size string) (*Client, error) {
		return Connect(func(name string) string {
			return map[string]string{"PMI_FD": fd, "PMI_RANK": rank, "PMI_SIZE": size}[name]
		})
	}
	if c, err := connect("", "0", "1"); c != nil || err != nil {
		t.Errorf("without a launcher: %v, %v", c, err)
	}
	for want, env := range map[string][3]string{
		`PMI_FD="x"`:         {"x", "0", "1"},
		`PMI_SIZE=""`:        {"999", "0", ""},
		"not below":          {"999", "2", "2"},
		"not an open socket": {"999", "0", "1"},
	} {
		_, err := connect(env[0], env[1], env[2])
		wantError(t, err, want)
	}
}

func TestOneOfSeveralTasksWithoutPMIFailsAndNamesTheCure(t *testing.T) {
	for environ, cure := range map[string]string{
		"SLURM_NTASKS=4 SLURM_PROCID=0":                                    "", // a batch script
		"SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=1":                            "",
		"SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.1.0": "",
		"PMIX_RANK=0 MUSTER_SINGLETON=on":                                  "",
		"PMIX_RANK=0 PMI_PORT=h:1":                                         "leave out -pmi-port",
		"PMIX_RANK=0 PMIX_NAMESPACE=n MUSTER_PMIX_HOLDER=n.0=0":            "MUSTER_SINGLETON=on",
		"SLURM_STEP_NUM_TASKS=4":                                           "srun --mpi=pmix",
		"SLURM_STEP_NUM_TASKS=4 PMIX_RANK=0":                               "srun --mpi=pmi2",
		"SLURM_STEP_NUM_TASKS=4 MUSTER_SINGLETON=on":                       "",
		"OMPI_COMM_WORLD_SIZE=1":                                           "",
		"OMPI_COMM_WORLD_SIZE=2 SLURM_STEP_NUM_TASKS=1":                    "Open MPI's mpirun",
		"OMPI_COMM_WORLD_SIZE=2 MUSTER_JOB_MARK=inherited":                 "",
		"PMI_PORT=h:1 PMI_ID=0":                                            "leave out -pmi-port",
		"PMI_SIZE=2":                                                       "Muster's mpirun",
		"PMIX_RANK=0":                                                      "Muster's mpirun",
	} {
		variables, _ := readMessage(newReader(strings.NewReader(environ + "\n")))
		c, err := Connect(func(name string) string { return variables[name] })
		if cure != "" {
			wantError(t, err, cure)
		} else if c != nil || err != nil {
			t.Errorf("%s: got %v, want a job of one", environ, err)
		}
	}
}

func TestProcessMappingDescribesAnyPlacementOrIsAbsent(t *testing.T) {
	for want, hostOf := range map[string][]int{
		"(vector,(0,2,2))":         {0, 0, 1, 1},
		"(vector,(0,2,1))":         slices.Repeat([]int{0, 1}, 200),
		"(vector,(0,1,2),(1,1,1))": {0, 0, 1, 0},
		"(vector,(0,1,1),(1,1,2))": {0, 1, 1, 0, 1, 1},
		"":                         append(slices.Repeat([]int{0, 1}, 200), 2),
	} {
		if got := NewServer(hostOf, 1).values["PMI_process_mapping"]; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if c, _ := join(t, NewServer(hostOf, 1), 0); want != "" && !slices.Equal(c.Layout(), hostOf) {
			t.Errorf("%s was read as %v", want, c.Layout())
		}
	}
	for mapping, want := range map[string][]int{
		"(vector,(3,2,1))": {0, 1, 0, 1, 0}, "(vector,(0,999999999999,2))": {0, 0, 1, 1, 2},
		"(vector,(0,0,1))": nil, "(vector,(0,1))": nil, "": nil,
	} {
		if got := ParseMapping(mapping, 5); !slices.Equal(got, want) {
			t.Errorf("%s was read as %v, want %v", mapping, got, want)
		}
	}
}

// script is a peer that says its lines whatever it is told.
type script struct {
	io.Reader
	io.Writer
}

func (script) Close() error { return nil }

func saying(lines string) script { return script{strings.NewReader(lines), io.Discard} }

const otherGreeting = "cmd=response_to_init pmi_version=1 pmi_subversion=2  rc=0\n" +
	"vallen_max=1024 cmd=maxes keylen_max=64 extra=1\r\n\ncmd=my_kvsname kvsname=kvs_1\n" +
	"cmd=appnum appnum=-1\ncmd=universe_size size=-1\n"

func TestClientToleratesTheHabitsOfOtherServers(t *testing.T) {
	c, err := Greet(saying(otherGreeting+"cmd=barrier_out\ncmd=get_result rc=0 value=1~aGk found=TRUE\n"), 0, 1)
	if err != nil {
		t.Fatal(err)
	}
	if err := c.Barrier(); err != nil {
		t.Error(err)
	}
	if got, err := c.Get(0, "k"); string(got) != "hi" || c.AppNum() != -1 {
		t.Errorf("got %q, %v, appnum %d", got, err, c.AppNum())
	}
	wantError(t, c.Barrier(), "the launcher closed the connection")
}

func TestServerRefusesWhatBreaksItsLimits(t *testing.T) {
	s := NewServer([]int{0}, 1)
	wantError(t, s.Serve(saying(strings.Repeat("x", maxLine+1)), 0, nil), "longer than 4096 bytes")
	wantError(t, s.Serve(saying("cmd=dance\n"), 0, nil), `"dance"`)
	nearlyFull := &connection{Server: s, stored: maxStored - 100}
	for i, c := range [][3]string{
		{"k", strings.Repeat("v", maxValue), "rc=-1"}, {"k", "v", "rc=0"}, {"l", "v", "rc=-1"},
	} {
		if got := nearlyFull.put(c[0], c[1]); !strings.HasPrefix(got, c[2]) {
			t.Errorf("put %d: got %s, want %s", i, got, c[2])
		}
	}
}

func FuzzNoInputPanicsEitherSide(f *testing.F) {
	f.Add(otherGreeting + "cmd=get_result value=2~aG\ncmd=get_result value=k\n")
	f.Add("cmd=init pmi_version=1\ncmd=put key=a value=b\ncmd=barrier_in\ncmd=get key=a\ncmd=abort\ncmd=finalize\n")
	f.Fuzz(func(t *testing.T, input string) {
		var replies strings.Builder
		_ = NewServer([]int{0}, 1).Serve(script{strings.NewReader(input), &replies}, 0, make(events, len(input)))
		for line := range strings.Lines(replies.String()) {
			if !strings.HasPrefix(line, "cmd=") || len(line) > maxLine {
				t.Errorf("the server replied %q", line)
			}
		}
		if c, err := Greet(saying(input), 0, 1); err == nil {
			_, _ = c.Get(0, "k")
			_ = c.Put("k", []byte(input))
		}
	})
}

func TestRankExitsWhenItsLauncherIsGone(t *testing.T) {
	if os.Getenv("WATCH_LAUNCHER") != "" {
		WatchLauncher(3)
		select {}
	}
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	syscall.CloseOnExec(fds[0])
	launcher, control := os.NewFile(uintptr(fds[0]), ""), os.NewFile(uintptr(fds[1]), "")
	rank := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=30s")
	rank.Env, rank.ExtraFiles = append(os.Environ(), "WATCH_LAUNCHER=1"), []*os.File{control}
	if err := rank.Start(); err != nil {
		t.Fatal(err)
	}
	control.Close()
	// More unknown frames than the socket holds: the write ends only if the rank lives on and skips them.
	if _, err := launcher.Write(bytes.Repeat([]byte("\x07\x00\x04\x00data"), 64<<10)); err != nil {
		t.Error(err)
	}
	launcher.Close()
	wantError(t, rank.Wait(), "exit status 1")
}

func TestRefusalsOfNamesGiveThePlainCauseUnderEveryLauncher(t *testing.T) {
	publish := func(c *Client) error { return c.Publish("s", "p") }
	unpublish := func(c *Client) error { return c.Unpublish("s") }
	lookup := func(c *Client) error {
		_, err := c.Lookup("s")
		return err
	}
	s := NewServer([]int{0}, 1)
	s.Names = &Names{}
	own, _ := join(t, s, 0)
	got := []error{lookup(own), unpublish(own), publish(own), publish(own)}
	if want := []error{ErrNameUnknown, ErrNameUnknown, nil, ErrNameTaken}; fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %q from mpirun, want %q", got, want)
	}
	for _, c := range []struct {
		call        func(*Client) error
		reply, want string
	}{
		{publish, "publish_result rc=1 msg=key_already_present", "it is already published"},
		{lookup, "lookup_result rc=1 msg=service_not_found", "it is not published"},
		{lookup, "lookup_result rc=1", "it is not published"},
		{lookup, "lookup_result info=fail", "it is not published"},
		{unpublish, "unpublish_result info=fail", "it is not published"},
		{publish, "publish_result info=fail", "the launcher refused it: it may be published already"},
		{publish, "publish_result rc=-1 msg=command_not_implemented", "command not implemented"},
	} {
		other, err := Greet(saying(otherGreeting+"cmd="+c.reply+"\n"), 0, 1)
		if err != nil {
			t.Fatal(err)
		}
		if err := c.call(other); fmt.Sprint(err) != c.want {
			t.Errorf("%s: got %v, want %q", c.reply, err, c.want)
		}
	}
}
