// Package twohosts gives a test two hosts, made of network namespaces.
package twohosts

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv"
)

var networksMade atomic.Int32

// Hosts are network namespaces named left and right, each with an eth0 that leads to a switch in a third.
type Hosts struct {
	t *testing.T
	// Prefix comes before the name of each namespace.
	Prefix string
}

// New skips the test if it cannot make namespaces. For root in CI, that is a failure.
func New(t *testing.T) *Hosts {
	testenv.NeedsRoot(t)
	h := &Hosts{t, fmt.Sprintf("muster-tcp-%d-%d-", os.Getpid(), networksMade.Add(1))}
	for _, name := range []string{"switch", "left", "right"} {
		if output, err := exec.Command("ip", "netns", "add", h.Prefix+name).CombinedOutput(); err != nil {
			excuse := t.Skipf
			if os.Getenv("CI") == "true" {
				excuse = t.Fatalf
			}
			excuse("network namespaces need iproute2: %v: %s", err, output)
		}
		t.Cleanup(func() { h.IP(name, "netns delete "+h.Prefix+name) })
	}
	h.IP("switch", "link add hub up type bridge")
	for _, name := range []string{"left", "right"} {
		h.IP("switch", "link add name "+name+" up master hub type veth peer name eth0 netns "+h.Prefix+name)
		h.IP(name, "link set lo up", "link set eth0 up")
	}
	return h
}

// IP runs commands of ip(8) in a namespace.
func (h *Hosts) IP(namespace string, commands ...string) {
	for _, command := range commands {
		args := append([]string{"-n", h.Prefix + namespace}, strings.Fields(command)...)
		if output, err := exec.Command("ip", args...).CombinedOutput(); err != nil {
			h.t.Errorf("ip %s: %v: %s", command, err, output)
		}
	}
}

// AddIPv4 gives each host an address that the other reaches.
func (h *Hosts) AddIPv4() {
	h.IP("left", "address add 10.9.0.1/24 dev eth0")
	h.IP("right", "address add 10.9.0.2/24 dev eth0")
}

// Cut drops the packets between the hosts, and neither sees its link go down.
func (h *Hosts) Cut() { h.IP("switch", "link set dev right nomaster") }

// AddDecoys gives both hosts the same address on docker0, and each a subnet that the other cannot reach.
func (h *Hosts) AddDecoys() {
	for i, name := range []string{"left", "right"} {
		h.IP(name, "link add docker0 up type bridge", "address add 172.17.0.1/16 dev docker0",
			"link add dead0 up type bridge", fmt.Sprintf("address add 10.8.0.%d/24 dev dead0", i+1))
	}
}
