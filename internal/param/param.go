// Package param declares every MUSTER_* setting with its default and help text, and reads them.
package param

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/errclass"
)

const prefix = "MUSTER_"

// A Description documents one setting.
type Description struct {
	Name, Default, Help string
	Internal            bool // set by Muster for its own child processes, never by users
}

// A Setting is an environment variable with a value of type T.
type Setting[T any] struct {
	Description
	fallback T
}

type declaration struct {
	*Description
	parse func(string) (any, error)
}

var declared = map[string]declaration{}

func declare[T any](name, fallback, help string, parse func(string) (T, error)) *Setting[T] {
	value, err := parse(fallback)
	if err != nil {
		panic(name + ": bad default: " + err.Error())
	}
	s := &Setting[T]{Description{Name: name, Default: fallback, Help: help}, value}
	declared[name] = declaration{&s.Description, func(text string) (any, error) { return parse(text) }}
	return s
}

func (s *Setting[T]) internal() *Setting[T] {
	s.Internal = true
	return s
}

// In returns the setting's value among values, or its default.
func (s *Setting[T]) In(values Values) T {
	if value, ok := values[s.Name].(T); ok {
		return value
	}
	return s.fallback
}

// Values holds the settings that an environment gave. The zero value holds the defaults.
type Values map[string]any

// Load reads the settings from NAME=VALUE pairs; the last of a name wins and an empty value means the default.
// A near miss of a setting's name is an error, since it would otherwise be ignored without a word. Other MUSTER_*
// names are somebody else's, such as a module file's.
func Load(environ []string) (Values, error) {
	values := Values{}
	for _, pair := range environ {
		name, text, _ := strings.Cut(pair, "=")
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		setting, ok := declared[name]
		if !ok {
			if intended(name) != "" {
				return nil, unknown(name)
			}
			continue
		}
		text = strings.TrimSpace(text)
		if text == "" {
			delete(values, name)
			continue
		}
		value, err := setting.parse(text)
		if err != nil {
			return nil, errclass.New(errclass.Arg, "setting %s=%q: %w", name, text, err)
		}
		values[name] = value
	}
	return values, nil
}

func unknown(name string) error {
	if setting := intended(name); setting != "" {
		return errclass.New(errclass.Arg, "unknown setting %s: did you mean %s? (mpirun --settings lists them all)", name, setting)
	}
	return errclass.New(errclass.Arg, "unknown setting %s (mpirun --settings lists them all)", name)
}

// All describes the settings meant for users, in order of name.
func All() []Description {
	var all []Description
	for setting := range maps.Values(declared) {
		if !setting.Internal {
			all = append(all, *setting.Description)
		}
	}
	slices.SortFunc(all, func(a, b Description) int { return cmp.Compare(a.Name, b.Name) })
	return all
}
