package main

import (
	"regexp"
	"slices"
	"strings"
)

var (
	plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)
	// CMake and a shell both understand -I"a b", but only a shell "-Ia b".
	flagAndRest = regexp.MustCompile(`(?s)^(-[IL]|-Wl,)?(.*)$`)
	escaper     = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")
)

func quoted(command []string) string {
	words := slices.Clone(command)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			parts := flagAndRest.FindStringSubmatch(word)
			words[i] = parts[1] + `"` + escaper.Replace(parts[2]) + `"`
		}
	}
	return strings.Join(words, " ")
}
