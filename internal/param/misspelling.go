package param

import (
	"slices"
	"strings"
)

// intended returns the setting that an unknown name is probably a slip for, or "". Module files define names such as
// MUSTER_ROOT and MUSTER_BASE_DIR for every package, and those must not be taken for slips.
func intended(name string) (setting string) {
	words, nearest := wordsOf(name), 0
	for _, candidate := range All() {
		slips, near := slipsBetween(words, wordsOf(candidate.Name))
		if near && (setting == "" || slips < nearest) {
			setting, nearest = candidate.Name, slips
		}
	}
	return setting
}

func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToUpper(strings.TrimPrefix(name, prefix)), func(r rune) bool { return r == '_' || r == '-' })
}

// slipsBetween allows a long name two wrong letters and a short one fewer. Words in another order are one slip, and so
// are missing last words, unless what is left is as short and common as NAME or HOST.
func slipsBetween(given, real []string) (slips int, near bool) {
	a, b := strings.Join(given, ""), strings.Join(real, "")
	cutShort := len(a) >= 5 && len(given) < len(real) && slices.Equal(given, real[:len(given)])
	if a != b && (cutShort || slices.Equal(slices.Sorted(slices.Values(given)), slices.Sorted(slices.Values(real)))) {
		return 1, true
	}
	allowed := 0
	switch {
	case len(b) >= 9:
		allowed = 2
	case len(b) >= 3:
		allowed = 1
	}
	if max(len(a)-len(b), len(b)-len(a)) > allowed {
		return 0, false
	}
	slips = editDistance(a, b)
	return slips, slips <= allowed
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours (optimal string alignment).
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1) // d[i][j] is the distance from a[:i] to b[:j]
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					d[i][j] = min(d[i][j], 1+d[i-2][j-2])
				}
			}
		}
	}
	return d[len(a)][len(b)]
}
