package main

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/muster-mpi/muster/mpi"
)

const (
	// thoroughRounds of the pairs of hosts try every size. The later ones try a few, so that a thousand hosts take a minute.
	thoroughRounds = 8
	largest        = 4<<20 + 1
	// guard fills the memory that a transfer must leave alone.
	guard, guardSize = 0xa5, 64
	// mostFaults is how many a rank reports.
	mostFaults = 5
)

// A selfTest checks what arrives, and goes on after a wrong byte, so that all the bad pairs are found in one run.
type selfTest struct {
	comm  *mpi.Comm
	names []string // of its ranks, for the report

	// In each round a rank sends to one rank and receives from another.
	to, from int
	sizes    []int
	transfer uint64 // counts them, so that no two have the same data

	found findings
}

type findings struct {
	Checked, Wrong int // bytes and transfers
	Faults         []string
}

var allParts = []func(*selfTest) error{(*selfTest).messages, (*selfTest).windows, (*selfTest).atomics}

// runSelfTest tries every pair of hosts through one rank on each, and then every rank with a near and a far one.
func runSelfTest(world *mpi.Comm, out io.Writer, parts []func(*selfTest) error) error {
	firsts, err := firstsOfHosts(world)
	if err != nil {
		return err
	}
	t, hosts := &selfTest{}, 0
	if firsts != nil {
		hosts = firsts.Size()
		var shifts []int
		for shift := 1; shift < hosts; shift++ {
			shifts = append(shifts, shift)
		}
		if err := t.run(firsts, world.Rank(), shifts, parts); err != nil {
			return err
		}
	}
	if err := t.run(world, world.Rank(), slices.Compact([]int{1, max(world.Size()/2, 1)}), parts); err != nil {
		return err
	}
	return t.report(world, hosts, out)
}

// firstsOfHosts returns nil at the other ranks.
func firstsOfHosts(world *mpi.Comm) (*mpi.Comm, error) {
	host, err := world.SplitType(mpi.SplitShared, 0, nil)
	if err != nil {
		return nil, err
	}
	color := mpi.Undefined
	if host.Rank() == 0 {
		color = 0
	}
	return world.Split(color, 0)
}

func (t *selfTest) run(comm *mpi.Comm, worldRank int, shifts []int, parts []func(*selfTest) error) error {
	host, err := mpi.ProcessorName()
	if err != nil {
		return err
	}
	var own [96]byte
	copy(own[:], fmt.Sprintf("rank %d on %s", worldRank, host))
	all := make([]byte, comm.Size()*len(own))
	if err := mpi.Allgather(comm, own[:], all); err != nil {
		return err
	}
	t.comm, t.names, t.transfer = comm, nil, 0
	for name := range slices.Chunk(all, len(own)) {
		t.names = append(t.names, string(bytes.TrimRight(name, "\x00")))
	}
	for round, shift := range shifts {
		t.to, t.from, t.sizes = (comm.Rank()+shift)%comm.Size(), (comm.Rank()+comm.Size()-shift)%comm.Size(), sizesOf(round)
		for _, part := range parts {
			if err := part(t); err != nil {
				return err
			}
		}
	}
	return nil
}

// sizesOf has a size on each side of every power of two, which is where protocols change.
func sizesOf(round int) []int {
	if round >= thoroughRounds {
		return []int{8, 4001, 20_001, 300_001}
	}
	sizes := []int{0}
	for n := 1; n < largest; n *= 2 {
		sizes = append(sizes, n, n+1)
	}
	return slices.Compact(sizes)
}

// data returns what a rank sends in the current transfer.
func (t *selfTest) data(sender, size int) []byte {
	random, data := rand.NewPCG(t.transfer, uint64(sender)), make([]byte, 0, size+8)
	for len(data) < size {
		data = binary.LittleEndian.AppendUint64(data, random.Uint64())
	}
	return data[:size]
}

func guards(size int) []byte { return bytes.Repeat([]byte{guard}, size) }

func guarded(data []byte) []byte { return append(data, guards(guardSize)...) }

// check compares memory that has been filled by a transfer with another rank.
func (t *selfTest) check(what string, other int, got, want []byte) {
	t.found.Checked += len(want)
	if bytes.Equal(got, want) {
		return
	}
	first := 0
	for got[first] == want[first] {
		first++
	}
	t.fault(other, "%s: byte %d is 0x%02x, not 0x%02x", what, first, got[first], want[first])
}

func (t *selfTest) fault(other int, format string, args ...any) {
	if t.found.Wrong++; t.found.Wrong <= mostFaults {
		t.found.Faults = append(t.found.Faults,
			fmt.Sprintf("%s, with %s: %s", t.names[t.comm.Rank()], t.names[other], fmt.Sprintf(format, args...)))
	}
}

// report fails at rank 0 if any rank has found a fault. The others wait, so that the launcher does not cut it short.
func (t *selfTest) report(world *mpi.Comm, hosts int, out io.Writer) error {
	if world.Rank() != 0 {
		return cmp.Or(mpi.SendEncoded(world, t.found, 0, 0), world.Barrier())
	}
	total := t.found
	for rank := 1; rank < world.Size(); rank++ {
		found, _, err := mpi.RecvEncoded[findings](world, rank, 0)
		if err != nil {
			return err
		}
		total = findings{total.Checked + found.Checked, total.Wrong + found.Wrong, append(total.Faults, found.Faults...)}
	}
	for _, fault := range total.Faults {
		fmt.Fprintln(out, fault)
	}
	if total.Wrong > 0 {
		return cmp.Or(world.Barrier(), fmt.Errorf("self-test failed: wrong transfers: %d", total.Wrong))
	}
	fmt.Fprintf(out, "self-test passed: ranks: %d, hosts: %d, bytes checked: %d\n", world.Size(), hosts, total.Checked)
	return world.Barrier()
}
