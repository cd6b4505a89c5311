package main

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

const openMPITag = "[1,%r]<%s>:"

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	return name
})

// expand fills in one of Hydra's patterns. Its proxy (%p) and process group (%g) are both the first.
func expand(pattern string, rank int, stream string) string {
	return strings.NewReplacer(
		"%r", strconv.Itoa(rank), "%s", stream, "%h", hostname(), "%p", "0", "%g", "0", "%%", "%",
	).Replace(pattern)
}

// A tag is what goes before each line.
type tag struct {
	pattern string
	timed   bool
}

func (t tag) format(rank int, stream string) string {
	text := expand(t.pattern, rank, stream)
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
func (o *outputFiles) redirect(rank int, stream string) (file io.Writer, only bool, err error) {
	name := o.stdout
	if stream == "stderr" {
		name = o.stderr
	}
	switch only = name != ""; {
	case only:
		name = expand(name, rank, stream)
	case o.folder != "":
		name = filepath.Join(o.folder, "1", "rank."+strconv.Itoa(rank), stream)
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
