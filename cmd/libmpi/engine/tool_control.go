//go:build cgo && linux

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
)

// longestSetting is the room for a setting's text, with its NUL.
const longestSetting = 4096

// A controlVariable is a setting. A number is an MPI_Count, a duration is seconds, and any other is its text.
type controlVariable struct {
	label
	fallback string
	datatype Handle
}

var controlVariables = func() (variables []controlVariable) {
	readByCommands := []string{
		param.KillGrace.Name, param.SSH.Name, param.SSHTimeout.Name, param.HostTimeout.Name, param.TraceLimit.Name,
		param.CCompiler.Name, param.CXXCompiler.Name,
	}
	for _, setting := range param.All() {
		v := controlVariable{label{setting.Name, setting.Help}, setting.Default, MPI_CHAR}
		switch value, _ := v.parse(v.fallback); value.(type) {
		case int:
			v.datatype = MPI_COUNT
		case time.Duration:
			v.datatype = MPI_DOUBLE
		}
		if !slices.Contains(readByCommands, v.name) {
			variables = append(variables, v)
		}
	}
	return variables
}()

var cvarHandles = newTable[*controlVariable]("control variable handle", MPI_T_CVAR_HANDLE_NULL, "MPI_T_CVAR_HANDLE_NULL",
	MPI_T_ERR_INVALID_HANDLE)

// The lock joining guards these.
var (
	writtenSettings = map[string]string{}
	startedWith     []string // the last result of environment
)

// environment returns what the rank is to start with: the program's variables, and over them what tools have written.
// It needs the lock joining.
func environment() []string {
	if thisRank.Load() == nil {
		startedWith = slices.DeleteFunc(variables(), func(pair string) bool {
			name, _, _ := strings.Cut(pair, "=")
			_, written := writtenSettings[name]
			return written
		})
		for name, text := range writtenSettings {
			startedWith = append(startedWith, name+"="+text)
		}
	}
	return startedWith
}

func (v *controlVariable) parse(text string) (any, error) {
	values, err := param.Load([]string{v.name + "=" + text})
	return values[v.name], err
}

func (v *controlVariable) text() (text string) {
	joining.Lock()
	defer joining.Unlock()
	for _, pair := range environment() {
		if value, found := strings.CutPrefix(pair, v.name+"="); found {
			text = strings.TrimSpace(value)
		}
	}
	return cmp.Or(text, v.fallback)
}

func TCvarGetNum() int { return len(controlVariables) }

func TCvarGetIndex(name string) (int, error) { return indexOf(controlVariables, name) }

func TCvarGetInfo(index int, name OptionalText, verbosity, datatype, enum Optional, description OptionalText, bind, scope Optional) error {
	v, err := itemAt(controlVariables, index)
	if err == nil {
		v.put(name, description)
		verbosity.set(MPI_T_VERBOSITY_USER_BASIC)
		datatype.set(int(v.datatype))
		enum.set(MPI_T_ENUM_NULL)
		bind.set(MPI_T_BIND_NO_OBJECT)
		scope.set(MPI_T_SCOPE_ALL_EQ)
	}
	return err
}

func TCvarHandleAlloc(index int, _ Address) (h Handle, count int, err error) {
	v, err := itemAt(controlVariables, index)
	if err != nil {
		return MPI_T_CVAR_HANDLE_NULL, 0, err
	}
	if count = 1; v.datatype == MPI_CHAR {
		count = longestSetting
	}
	return cvarHandles.add(v), count, nil
}

func TCvarHandleFree(c *Call, h *Handle) error {
	if cvarHandles.get(c, *h) != nil {
		cvarHandles.free(h)
	}
	return c.refusal
}

func TCvarRead(v *controlVariable, buf Address) error {
	if !buf.real() {
		return nullArgument("buf")
	}
	text := v.text()
	value, err := v.parse(text)
	if err != nil {
		return err
	}
	switch value := value.(type) {
	case int:
		*at[int](int(buf)) = value
	case time.Duration:
		*at[float64](int(buf)) = value.Seconds()
	default:
		putText(buf, longestSetting, text)
	}
	return nil
}

func TCvarWrite(v *controlVariable, buf Address) error {
	if !buf.real() {
		return nullArgument("buf")
	}
	joining.Lock()
	defer joining.Unlock()
	if thisRank.Load() != nil {
		return errclass.New(MPI_T_ERR_CVAR_SET_NEVER, "%s was read when MPI started: write it before that", v.name)
	}
	var text string
	switch v.datatype {
	case MPI_COUNT:
		text = strconv.Itoa(*at[int](int(buf)))
	case MPI_DOUBLE:
		text = fmt.Sprintf("%.9fs", *at[float64](int(buf)))
	default:
		text = textAt(buf)
	}
	if len(text) >= longestSetting {
		return errclass.New(errclass.Arg, "the value of %s has more than %d bytes", v.name, longestSetting-1)
	}
	_, err := v.parse(text)
	if err == nil {
		writtenSettings[v.name] = text
	}
	return err
}
