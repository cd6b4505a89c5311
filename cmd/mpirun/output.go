package main

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/launch"
)

const openMPITag = "[%j,%r]<%s>:"

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	return name
})

// expand fills in one of Hydra's patterns. Its proxy (%p) is the host's number, and its process group (%g) the
// job's, from 0. Open MPI counts jobs (%j) from 1.
func expand(pattern string, from launch.Origin) string {
	return strings.NewReplacer(
		"%r", strconv.Itoa(from.Rank), "%s", from.Stream, "%h", cmp.Or(from.Host, hostname()),
		"%p", strconv.Itoa(from.HostIndex), "%g", strconv.Itoa(from.Job), "%j", strconv.Itoa(from.Job+1), "%%", "%",
	).Replace(pattern)
}

// A tag is what goes before each line.
type tag struct {
	pattern string
	timed   bool
}

func (t tag) format(from launch.Origin) string {
	text := expand(t.pattern, from)
	if t.timed {
		text = time.Now().Format("2006-01-02T15:04:05.000 ") + text
	}
	return text
}

// outputFiles sends the streams of ranks to files. They stay open until mpirun exits.
type outputFiles struct {
	stdout, stderr string // patterns of files that take the place of mpirun's own streams
	folder         string // gets a copy
	opened         map[string]*os.File
}

// redirect is a launch.Job's Redirect.
func (o *outputFiles) redirect(from launch.Origin) (file io.Writer, only bool, err error) {
	name := o.stdout
	if from.Stream == "stderr" {
		name = o.stderr
	}
	only = name != ""
	switch {
	case only:
		name = expand(name, from)
	case o.folder != "":
		name = filepath.Join(o.folder, strconv.Itoa(from.Job+1), "rank."+strconv.Itoa(from.Rank), from.Stream)
	default:
		return nil, false, nil
	}
	if o.opened[name] == nil {
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			return nil, false, err
		}
		if o.opened[name], err = os.Create(name); err != nil {
			return nil, false, err
		}
	}
	return o.opened[name], only, nil
}
