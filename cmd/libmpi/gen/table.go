package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A function is one C entry point. A row of the table gives one or, with its large-count form, two.
type function struct {
	name, result, chapter        string
	params                       []param
	anytime, aside, quick, large bool
	binding                      string // the name of the Go function, or inC or byCast
	constant                     string // its last argument
}

// The bindings that do not enter Go.
const (
	inC    = "C"
	byCast = "cast"
)

func (f function) entersGo() bool { return f.binding != inC && f.binding != byCast }

// A param is "async direction const base stars name[length]tail:kind".
type param struct {
	isConst, isArray, async         bool
	base, stars, name, length, tail string
	direction                       string // in, out or inout
	kind                            string
}

var (
	rowPattern   = regexp.MustCompile(`^(\w+) (MPIX?_\w+)\(([^)]*)\)( anytime)?( aside| quick)?(?: = (\w+)(?:\((.+)\))?)?$`)
	paramPattern = regexp.MustCompile(`^(async )?(?:(in|out|inout) )?(const )?(\w+)(?:\|(\w+))? (\**)(\w+)(\[(\w*)\](\[\d+\])?)?(?::(\w+))?$`)
)

// rows yields the lines that are neither blank nor comments, with their spaces evened out.
func rows(table string) []string {
	var rows []string
	for line := range strings.Lines(table) {
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			rows = append(rows, strings.Join(words, " "))
		}
	}
	return rows
}

func parseFunctions(table string) ([]function, error) {
	var functions []function
	chapter := ""
	for _, row := range rows(table) {
		if title, ok := strings.CutPrefix(row, "## "); ok {
			chapter = title
			continue
		}
		forms := []bool{false}
		if strings.Contains(row, "|") {
			forms = append(forms, true)
		}
		for _, large := range forms {
			f, err := parseRow(row, large)
			if err != nil {
				return nil, fmt.Errorf("%w in the row %q", err, row)
			}
			f.chapter = chapter
			functions = append(functions, f)
		}
	}
	return functions, nil
}

func parseRow(row string, large bool) (function, error) {
	m := rowPattern.FindStringSubmatch(row)
	if m == nil {
		return function{}, fmt.Errorf("no prototype")
	}
	f := function{result: m[1], name: m[2], anytime: m[4] != "", aside: m[5] == " aside", quick: m[5] == " quick", binding: m[6], constant: m[7], large: large}
	if f.binding == "" {
		f.binding = camelCase(f.name)
	}
	if large {
		f.name += "_c"
	}
	for declaration := range strings.FieldsFuncSeq(m[3], func(r rune) bool { return r == ',' }) {
		if declaration = strings.TrimSpace(declaration); declaration == "..." {
			f.params = append(f.params, param{name: declaration})
			continue
		}
		m := paramPattern.FindStringSubmatch(declaration)
		if m == nil {
			return f, fmt.Errorf("bad parameter %q", declaration)
		}
		p := param{
			async: m[1] != "", direction: m[2], isConst: m[3] != "", base: m[4], stars: m[6], name: m[7],
			isArray: m[8] != "", length: m[9], tail: m[10], kind: m[11],
		}
		if large && m[5] != "" {
			p.base = m[5]
		}
		if err := p.complete(); err != nil {
			return f, fmt.Errorf("%s %w", p.name, err)
		}
		f.params = append(f.params, p)
	}
	for _, p := range f.params {
		if p.length != "" && !strings.HasPrefix(p.length, "MPI_MAX_") && f.index(p.length) < 0 {
			return f, fmt.Errorf("the length of %s is no parameter", p.name)
		}
	}
	return f, nil
}

// camelCase turns MPI_Comm_rank into CommRank.
func camelCase(name string) string {
	words := strings.Split(name, "_")[1:]
	for i, word := range words {
		words[i] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}

func (f function) index(name string) int {
	return slices.IndexFunc(f.params, func(p param) bool { return p.name == name })
}

// A section is constants that C declares in the same way.
type section struct {
	form   string // "define", "enum", "enum NAME" or a type
	values [][2]string
}

func parseConstants(table string) ([]section, error) {
	var sections []section
	for _, row := range rows(table) {
		if strings.HasPrefix(row, "[") {
			sections = append(sections, section{form: strings.Trim(row, "[]")})
			continue
		}
		for pair := range strings.FieldsSeq(row) {
			name, value, ok := strings.Cut(pair, "=")
			if !ok || len(sections) == 0 {
				return nil, fmt.Errorf("%q is not NAME=VALUE under a line in brackets", pair)
			}
			last := &sections[len(sections)-1]
			last.values = append(last.values, [2]string{name, value})
		}
	}
	return sections, nil
}
