package hostlist

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

// spell writes hosts in a form that ParseFile reads back.
func spell(hosts []Host) string {
	var lines []string
	for _, h := range hosts {
		line := fmt.Sprintf("%s slots=%d", h.Name, h.Slots)
		if h.MaxSlots > 0 {
			line += fmt.Sprint(" max_slots=", h.MaxSlots)
		}
		if h.User != "" {
			line += " user=" + h.User
		}
		if h.Port > 0 {
			line += fmt.Sprint(" port=", h.Port)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func wantHosts(t *testing.T, input, want string) func([]Host, error) {
	return func(hosts []Host, err error) {
		t.Helper()
		if got := spell(hosts); err != nil || got != want {
			t.Errorf("%q: got %q, %v, want %q", input, got, err, want)
		}
	}
}

func wantError(t *testing.T, input string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.60q: got %v, want an error with %q", input, err, want)
	}
}

var sameHosts = []string{
	"node1 slots=2\nnode2 slots=1\n",
	"node1:2\nnode2:1",
	"node1:2\nnode2",
	"node1\nnode2:1\nnode1",
	"node1:1\nNODE1. slots=1\nnode2\n",
	"# two hosts\r\n\r\n  node1\tSlots = 2 # big\r\nnode2 : 1\r\nspare slots=0\r\n",
	"node1\u00a0cpu=2\rnode2 count=1\r",
}

func TestHostfilesOfEverySpellingGiveTheSameHosts(t *testing.T) {
	for _, text := range sameHosts {
		wantHosts(t, text, "node1 slots=2\nnode2 slots=1")(ParseFile(text, 0))
	}
}

func TestHostfileLinesKeepAllThatTheySay(t *testing.T) {
	for text, want := range map[string]string{
		"h":                          "h slots=0",
		"h max-slots=3":              "h slots=3 max_slots=3",
		"ada@h:2 port=2222\nh:1":     "h slots=2 user=ada port=2222\nh slots=1",
		"h:2 user=ada\nh":            "h slots=3 user=ada",
		"fd00::1 slots=2\n[::1]:3":   "fd00::1 slots=2\n::1 slots=3",
		"fd00:: slots=2\n10.0.0.1:4": "fd00:: slots=2\n10.0.0.1 slots=4",
	} {
		wantHosts(t, text, want)(ParseFile(text, 0))
	}
}

func TestNamesThatDifferAfterTheFirstDotAreTwoHosts(t *testing.T) {
	wantHosts(t, "file", "w.1.x slots=1\nw.2.x slots=1")(ParseFile("w.1.x\nw.2.x", 1))
	wantHosts(t, "list", "w.1.x slots=1\nw.2.x slots=1")(ParseList("w.1.x,w.2.x", nil))
	own := aliases("w", "127.0.0.1 localhost\n10.0.0.1 w.1.x.local w # w.3.x\n10.0.0.2 w.2.x\n")
	for name, want := range map[string]bool{"w": true, "W.1.x": true, "w.2.x": false, "w.3.x": false, "w.1.xy": false} {
		if isAmong(name, own) != want {
			t.Errorf("is %s this machine? want %v", name, want)
		}
	}
}

func TestBadHostfileLinesAreNamedByNumber(t *testing.T) {
	for line, want := range map[string]string{
		"b 4":                   `"4": want one host on a line`,
		"b,c":                   "not a host name",
		"-oProxyCommand":        "not a host name",
		"$(reboot)":             "not a host name",
		"-l@b":                  "not a user name",
		"b:":                    "want a number",
		"b slots=-1":            "want a number",
		"b:65537":               "want a number from 0 to 65536",
		"a:65536":               "more than 65536 slots",
		"b:2 slots=3":           "already has a count",
		"b slots=3 max_slots=2": "more than max_slots",
		"b:2 binding=user:0,1":  "--bind-to",
		"bob@a":                 "two users",
	} {
		_, err := ParseFile("# hosts\r\nada@a\r\n\r\n"+line, 1)
		wantError(t, line, err, "line 4: ")
		wantError(t, line, err, want)
	}
	_, err := ParseFile("# nothing\n", 1)
	wantError(t, "a comment", err, "no host")
	var many strings.Builder
	for i := range maxHosts + 1 {
		fmt.Fprint(&many, "h", i, "\n")
	}
	_, err = ParseFile(many.String(), 1)
	wantError(t, "many", err, "line 16385: more than 16384 hosts")
}

func TestListPicksFromTheHostfile(t *testing.T) {
	known := []Host{{Name: "a", Slots: 4}, {Name: "b", Slots: 4, User: "ada"}, {Name: "c"}}
	wantHosts(t, "picked", "b slots=2 user=ada\na slots=4")(ParseList("b:2, A,", known))
	wantHosts(t, "alone", "a slots=3\nb slots=1")(ParseList("a,b,a:2", nil))
	_, err := ParseList("d", known)
	wantError(t, "d", err, "d is not in the hostfile")
}

func TestSlurmListsExpandWithinLimits(t *testing.T) {
	wantHosts(t, "ranges", "n09 slots=2\nn10 slots=2\nn7 slots=2\ng slots=1")(ParseSlurm("n[09-10,7],g", "2(x3),1"))
	wantHosts(t, "two ranges", "r1-n0.x slots=1\nr2-n0.x slots=1")(ParseSlurm("r[1-2]-n[0].x", "1(x2)"))
	for nodes, want := range map[string]string{
		"n[1-2": "not closed", "n[2-1]": "not a range", "n[1-3]": "3 nodes have 2 counts", "a,": "not a host name",
		"n[0-999999999]": "more than 16384", "n[0-999][0-999]": "more than 16384",
	} {
		_, err := ParseSlurm(nodes, "1(x2)")
		wantError(t, nodes, err, want)
	}
}

var twoHosts = []Host{{Name: "a"}, {Name: "b", User: "ada"}}

func TestRankfilePinsRanksInAnyOrder(t *testing.T) {
	got, err := ParseRankfile("rank 2 = c\r\nRank 0=+n1 slot=0-1 # two\r\nrank 1=A slot=1:0,2;0:*", twoHosts)
	want := []Pin{
		{twoHosts[1], []Cores{{WholeHost, []int{0, 1}}}},
		{twoHosts[0], []Cores{{1, []int{0, 2}}, {0, nil}}},
		{Host{Name: "c", Slots: 1}, nil},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	var greedy strings.Builder
	for rank := range 600 {
		fmt.Fprintf(&greedy, "rank %d=a slot=%s0\n", rank, strings.Repeat("0-8191,", 100))
	}
	for text, want := range map[string]string{
		"": "rank 0 is not placed", "rank 1=a": "rank 0 is not placed", "rank 0=a\nrank 0=b": "line 2: rank 0 is placed twice",
		"rank 0=+n2": "no host number", "rank 0=a slot=x": "is not CORES", "a slots=2": "want a line such as",
		greedy.String(): "line 513: the file names more than",
	} {
		_, err := ParseRankfile(text, twoHosts)
		wantError(t, text, err, want)
	}
}

func TestRankMapTakesNumbersAndBlocks(t *testing.T) {
	for text, want := range map[string]string{
		"1, 0,1": "bab", "(0,2,2)": "aabb", "(vector,(1,1,2),(0,1,1))": "bba",
		"2": "only 2 hosts", "(0,2)": "want host numbers", "0,": "want host numbers", "(0,2,65536)": "more than 65536",
	} {
		pins, err := ParseRankMap(text, twoHosts)
		got := ""
		for _, pin := range pins {
			got += pin.Host.Name
		}
		if got != want {
			wantError(t, text, err, want)
		}
	}
}

func FuzzHostfileIsRefusedOrReadsBackTheSame(f *testing.F) {
	for _, text := range append(sameHosts, "ada@[::1]:2 port=22 max_slots=4") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		hosts, err := ParseFile(text, 1)
		if err != nil {
			return
		}
		for _, h := range hosts {
			if h.Slots < 1 || h.Slots > MaxRanks || h.Name[0] == '-' || strings.ContainsAny(h.Name+h.User, " $`'\";|&") {
				t.Errorf("accepted %+v", h)
			}
		}
		wantHosts(t, text, spell(hosts))(ParseFile(spell(hosts), 1))
	})
}

func FuzzOtherListsStayWithinTheLimits(f *testing.F) {
	for _, text := range []string{"a:2,b", "n[01-02]", "rank 0=+n1 slot=0:0-1", "(vector,(0,2,2),1)"} {
		f.Add(text, "1(x2)")
	}
	f.Fuzz(func(t *testing.T, text, slots string) {
		listed, _ := ParseList(text, nil)
		allocated, _ := ParseSlurm(text, slots)
		pinned, _ := ParseRankfile(text, twoHosts)
		mapped, _ := ParseRankMap(text, twoHosts)
		if max(len(listed), len(allocated)) > maxHosts || max(len(pinned), len(mapped)) > MaxRanks {
			t.Error("a limit was passed")
		}
	})
}

func TestHostPickedFromAFileKeepsItsUserAndMayEndInADot(t *testing.T) {
	known := []Host{{Name: "a.x", Slots: 2}, {Name: "b.x.", User: "bob", Slots: 3}}
	want := []Host{{Name: "a.x", User: "ada", Slots: 2}, known[1]}
	if got, err := ParseList("ada@a.x.,b.x", known); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("--host gives %v, %v; want %v", got, err, want)
	}
	if pins, err := ParseRankfile("rank 0=ada@a.x.", known); err != nil || pins[0].Host != want[0] {
		t.Errorf("the rankfile gives %v, %v; want %v", pins, err, want[0])
	}
}
