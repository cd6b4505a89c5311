package tcp

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/param"
)

func addresses(list ...string) (all []Address) {
	for _, entry := range list {
		name, prefix, _ := strings.Cut(entry, " ")
		all = append(all, Address{name, netip.MustParsePrefix(prefix)})
	}
	return all
}

func TestInterfaceSettingChoosesAndOrdersAddresses(t *testing.T) {
	host := addresses("lo 127.0.0.1/8", "lo ::1/128", "docker0 172.17.0.1/16", "eth0 fd00::5/64", "eth0 fe80::5/64",
		"eth0 10.0.0.5/24", "ib0 10.1.0.5/16")
	for _, c := range []struct {
		setting string
		oneHost bool
		want    string
	}{
		{"", false, "10.0.0.5 10.1.0.5 fd00::5 172.17.0.1"},
		{" ib0, eth* ", false, "10.1.0.5 10.0.0.5 fd00::5"},
		{"fd00::/8,10.1.0.5", false, "fd00::5 10.1.0.5"},
		{"^docker0,10.0.0.0/24", false, "10.1.0.5 fd00::5"},
		{"", true, "127.0.0.1 ::1"},
		{"eth0", true, "127.0.0.1 ::1"},
		{"::1", true, "::1"},
		{"lo,eth9", false, "no address that the other ranks could reach: this host has [lo 127.0.0.1/8"},
	} {
		wanted := param.TCPInterfaces.In(must(param.Load([]string{"MUSTER_TCP_INTERFACES=" + c.setting})))
		chosen, err := choose(host, wanted, c.oneHost)
		var got []string
		for _, a := range chosen {
			got = append(got, a.Prefix.Addr().String())
		}
		if strings.Join(got, " ") != c.want && (err == nil || !strings.HasPrefix(err.Error(), c.want)) {
			t.Errorf("%q, one host %v: got %v, %v; want %s", c.setting, c.oneHost, got, err, c.want)
		}
	}
}

func TestBadNetworkSettingsAreNamed(t *testing.T) {
	for _, pair := range []string{
		"INTERFACES=10.0.0.0/33", "INTERFACES=eth[", "INTERFACES=eth0,^eth1",
		"PORTS=0-10", "PORTS=9-8", "PORTS=65536", "PORTS=1-2-3", "PORTS=-5", "TIMEOUT=1s", "TIMEOUT=20",
	} {
		name, _, _ := strings.Cut("MUSTER_TCP_"+pair, "=")
		if _, err := param.Load([]string{"MUSTER_TCP_" + pair}); err == nil || !strings.Contains(err.Error(), "setting "+name+"=") {
			t.Errorf("%s gave %v", pair, err)
		}
	}
}

func TestAddressInOurSubnetIsTriedFirstAndOneThatWeHaveTooLast(t *testing.T) {
	var theirs []netip.AddrPort
	for _, text := range []string{"172.17.0.1:1", "192.168.9.9:1", "[fd00::9]:1", "10.0.0.9:1"} {
		theirs = append(theirs, netip.MustParseAddrPort(text))
	}
	got := fmt.Sprint(inOrderOfPreference(theirs, addresses("eth0 10.0.0.5/24", "docker0 172.17.0.1/16")))
	if want := "[10.0.0.9:1 192.168.9.9:1 [fd00::9]:1 172.17.0.1:1]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestInterfacesAreThoseThatPackageNetSees(t *testing.T) {
	var got, want []string
	for _, a := range must(interfaceAddresses()) {
		got = append(got, a.String())
	}
	for _, i := range must(net.Interfaces()) {
		for _, a := range must(i.Addrs()) {
			if i.Flags&net.FlagUp != 0 {
				want = append(want, i.Name+" "+a.String())
			}
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRanksTakeTheFreePortsOfTheRangeAndNameItWhenFull(t *testing.T) {
	const first, last = 21730, 21737 // below those that the kernel hands out
	ports := param.TCPPorts.In(must(param.Load([]string{fmt.Sprintf("MUSTER_TCP_PORTS=%d:%d", first, last)})))
	var taken []uint16
	for {
		listening, err := Listen([]Address{loopback}, ports, newKey())
		if err != nil {
			if want := "no TCP port from 21730 to 21737 is free"; len(taken) == 0 || !strings.Contains(err.Error(), want) {
				t.Errorf("after %v: got %q, want %q", taken, err, want)
			}
			return
		}
		t.Cleanup(listening.Close)
		port := listening.Addresses()[0].Port()
		if port < first || port > last || slices.Contains(taken, port) {
			t.Fatalf("got port %d after %v", port, taken)
		}
		taken = append(taken, port)
	}
}
