// Package host reports facts about this machine: the CPUs and memory that this process may use, and which
// processes are its neighbours. Every rank asks at its start, so each answer costs a few small reads.
package host

import (
	"hash/fnv"
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// A machine is a file tree with /proc and /sys. What it lacks counts as unknown or unlimited.
type machine struct{ fs.FS }

var thisMachine = machine{os.DirFS("/")}

// Identity returns a short name that two processes share exactly when they can reach each other's abstract Unix
// sockets: they run on the same boot of a kernel, in the same network namespace.
func Identity() string { return thisMachine.identity() }

func (m machine) identity() string {
	kernel := m.text("proc/sys/kernel/random/boot_id")
	if kernel == "" {
		kernel, _ = os.Hostname()
	}
	namespace, _ := fs.ReadLink(m.FS, "proc/self/ns/net")
	hash := fnv.New64a()
	hash.Write([]byte(kernel + namespace))
	return strconv.FormatUint(hash.Sum64(), 36)
}

// text returns a file's trimmed content, or "" if it cannot be read.
func (m machine) text(name string) string {
	content, _ := fs.ReadFile(m.FS, name)
	return strings.TrimSpace(string(content))
}

// number reads a file that holds one number.
func (m machine) number(name string) (int, bool) {
	n, err := strconv.Atoi(m.text(name))
	return n, err == nil
}

// entry returns the number after label in a file of "label number" lines.
func (m machine) entry(name, label string) (int, bool) {
	for line := range strings.Lines(m.text(name)) {
		if !strings.HasPrefix(line, label) {
			continue
		}
		if words := strings.Fields(line); len(words) > 1 && words[0] == label {
			n, err := strconv.Atoi(words[1])
			return n, err == nil
		}
	}
	return 0, false
}
