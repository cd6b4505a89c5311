package main

// coverage returns the page that counts the functions. None can be missing, since adapters refuses that.
func coverage(functions []function) string {
	var chapters []string
	total := map[string]int{}
	for _, f := range functions {
		if total[f.chapter]++; total[f.chapter] == 1 {
			chapters = append(chapters, f.chapter)
		}
	}
	var t text
	t.line("<!-- %s -->\n\n# Coverage of the C library\n", notice)
	t.line("The [C library](c.md) implements %d functions, each also under its `PMPI_` name.", len(functions))
	t.line("No function of the standard ABI is missing.\n")
	t.line("| Area | Functions |\n|---|---:|")
	for _, chapter := range chapters {
		t.line("| %s | %d |", chapter, total[chapter])
	}
	return t.String()
}
