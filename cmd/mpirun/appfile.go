package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
)

// maxTextFile leaves room for a hostfile with a line for each rank of the largest job.
const maxTextFile = 4 << 20

// parseAppFile reads the sections from a file, one on each line.
func (c *command) parseAppFile() error {
	name, outer := c.appFile, c.current()
	if len(c.sections) > 1 || len(outer.Argv) > 0 {
		return fmt.Errorf("programs are given both in %s and on the command line", name)
	}
	text, err := readText(name)
	if err != nil {
		return err
	}
	// The command line's own flags hold for every line.
	c.shared.Count, c.shared.Dir = outer.Count, cmp.Or(outer.Dir, c.shared.Dir)
	c.shared.Env, c.shared.Path = slices.Concat(c.shared.Env, outer.Env), slices.Concat(outer.Path, c.shared.Path)
	c.shared.hostList, c.shared.hostfile = c.shared.hostList+outer.hostList, cmp.Or(outer.hostfile, c.shared.hostfile)
	c.shared.inherit, c.sections = cmp.Or(outer.inherit, c.shared.inherit), nil
	for i, line := range strings.Split(text, "\n") {
		words, err := splitWords(line)
		if len(words) > 0 {
			err = c.parseSections(words)
		}
		switch {
		case err != nil:
		case c.appFile != name:
			err = errors.New("one file of programs cannot name another")
		case len(words) > 0 && len(c.current().Argv) == 0:
			err = errors.New("no program to run")
		}
		if err != nil {
			return fmt.Errorf("%s, line %d: %w", name, i+1, err)
		}
	}
	if len(c.sections) == 0 {
		return fmt.Errorf("%s names no program", name)
	}
	return nil
}

// readText returns a file's text with LF at the end of each line, however it was saved.
func readText(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxTextFile+1))
	switch {
	case err != nil:
		return "", err
	case len(content) > maxTextFile:
		return "", fmt.Errorf("%s is larger than %d MiB", name, maxTextFile>>20)
	case slices.Contains(content, 0):
		return "", fmt.Errorf("%s is not UTF-8 text: save it in that encoding", name)
	}
	return strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(string(content)), nil
}

// splitWords splits at spaces outside quotes, up to a word that starts with #. Nothing is expanded.
func splitWords(line string) ([]string, error) {
	var words []string
	for {
		line = strings.TrimLeftFunc(line, unicode.IsSpace)
		if line == "" || line[0] == '#' {
			return words, nil
		}
		word := ""
		for {
			end := strings.IndexFunc(line, func(r rune) bool { return unicode.IsSpace(r) || r == '"' || r == '\'' })
			if end < 0 {
				end = len(line)
			}
			word, line = word+line[:end], line[end:]
			if line == "" || line[0] != '"' && line[0] != '\'' {
				break
			}
			quoted, rest, closed := strings.Cut(line[1:], line[:1])
			if !closed {
				return nil, errors.New("a quote is not closed")
			}
			word, line = word+quoted, rest
		}
		words = append(words, word)
	}
}
