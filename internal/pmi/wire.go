// Package pmi speaks PMI-1.1, the protocol by which ranks learn their place in a job and exchange addresses. The
// client works with mpirun, Hydra, Slurm and Flux; the server is mpirun's. Under a PMIx launcher the client
// passes its requests to package pmix. This package also holds the rank's end of the control socket, which carries what
// PMI cannot.
//
// Every rank links this package, so it must not import net, which slows the start of a process.
package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// The sizes that the server accepts. The first three are those of every other server, and count a final NUL.
const (
	maxJobName = 256
	maxKey     = 64
	maxValue   = 1024
	maxLine    = 4096     // either side refuses a longer message
	maxStored  = 64 << 20 // bytes of keys and values that one rank may put
)

var errLongLine = fmt.Errorf("a line is longer than %d bytes", maxLine)

// A message is one line of key=value pairs.
type message map[string]string

func newReader(r io.Reader) *bufio.Reader { return bufio.NewReaderSize(r, maxLine) }

// readMessage reads the next line that is not blank.
func readMessage(r *bufio.Reader) (m message, err error) {
	for len(m) == 0 {
		line, err := r.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			return nil, errLongLine
		}
		if err != nil {
			return nil, err
		}
		m = parseMessage(line)
	}
	return m, nil
}

// parseMessage makes a word without "=" a key without a value: servers put free text in their error replies.
func parseMessage(line []byte) message {
	m := message{}
	for word := range strings.FieldsSeq(string(line)) {
		key, value, _ := strings.Cut(word, "=")
		if _, repeated := m[key]; !repeated {
			m[key] = value
		}
	}
	return m
}

// number returns the value of key, or fallback if that is not a number.
func (m message) number(key string, fallback int) int {
	if n, err := strconv.Atoi(m[key]); err == nil {
		return n
	}
	return fallback
}
