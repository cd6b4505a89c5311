package main

import "strings"

// coverage returns the page that lists the functions without a meaning.
func coverage(functions []function, meanings map[string]meaning) string {
	var chapters []string
	total, missing := map[string]int{}, map[string][]string{}
	absent := 0
	for _, f := range functions {
		if total[f.chapter]++; total[f.chapter] == 1 {
			chapters = append(chapters, f.chapter)
		}
		if _, found := meanings[f.binding]; f.entersGo() && !found {
			missing[f.chapter] = append(missing[f.chapter], "`"+f.name+"`")
			absent++
		}
	}
	var t text
	t.line("<!-- %s -->\n\n# Coverage of the C library\n", notice)
	t.line("The [C library](c.md) exports %d functions, each also under its `PMPI_` name. %d are missing:", len(functions), absent)
	t.line("a program that names one still links and loads, and the call raises `MPI_ERR_UNSUPPORTED_OPERATION`.\n")
	t.line("| Area | Functions | Missing |\n|---|---:|---:|")
	for _, chapter := range chapters {
		t.line("| %s | %d | %d |", chapter, total[chapter], len(missing[chapter]))
	}
	for _, chapter := range chapters {
		if names := missing[chapter]; len(names) > 0 {
			t.line("\n## Missing: %s\n\n%s", chapter, strings.Join(names, ",\n"))
		}
	}
	return t.String()
}
