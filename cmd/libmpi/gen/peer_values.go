package main

import (
	"maps"
	"regexp"
	"slices"
)

// namedValues has the constants of each kind of integer whose values differ between ABIs.
var namedValues = map[string]string{
	"rank":           `MPI_(ANY_SOURCE|PROC_NULL|ROOT)`,
	"tag":            `MPI_ANY_TAG`,
	"class":          `MPIX?_(T_)?ERR_.*`,
	"keyval":         `MPI_(KEYVAL_INVALID|TAG_UB|IO|HOST|WTIME_IS_GLOBAL|APPNUM|LASTUSEDCODE|UNIVERSE_SIZE|WIN_(BASE|DISP_UNIT|SIZE|CREATE_FLAVOR|MODEL))`,
	"amode":          `MPI_MODE_[^N].*`,
	"assert":         `MPI_MODE_NO.*`,
	"locktype":       `MPI_LOCK_.*`,
	"whence":         `MPI_SEEK_.*`,
	"threadlevel":    `MPI_THREAD_.*`,
	"combiner":       `MPI_COMBINER_.*`,
	"distribution":   `MPI_DISTRIBUTE_(NONE|BLOCK|CYCLIC)`,
	"darg":           `MPI_DISTRIBUTE_DFLT_DARG`,
	"order":          `MPI_ORDER_.*`,
	"typeclass":      `MPI_TYPECLASS_.*`,
	"comparison":     `MPI_(IDENT|CONGRUENT|SIMILAR|UNEQUAL)`,
	"splittype":      `MPI_COMM_TYPE_.*`,
	"topology":       `MPI_(CART|GRAPH|DIST_GRAPH)`,
	"flavor":         `MPI_WIN_FLAVOR_.*`,
	"model":          `MPI_WIN_(UNIFIED|SEPARATE)`,
	"bind":           `MPI_T_BIND_.*`,
	"pvarclass":      `MPI_T_PVAR_CLASS_.*`,
	"scope":          `MPI_T_SCOPE_.*`,
	"verbosity":      `MPI_T_VERBOSITY_.*`,
	"T_cb_safety":    `MPI_T_CB_.*`,
	"T_source_order": `MPI_T_SOURCE_.*`,
}

// conversions writes in_KIND, which turns the peer's value into the standard's, and out_KIND, which turns it back.
func (p peer) conversions(t *text) {
	for _, kind := range slices.Sorted(maps.Keys(namedValues)) {
		pattern := regexp.MustCompile("^" + namedValues[kind] + "$")
		in, out := map[int]int{}, map[int]int{}
		for _, s := range p.standard {
			for _, v := range s.values {
				if pattern.MatchString(v[0]) && v[0] != "MPI_ERR_LASTCODE" && valueIn(p.sections["fallbacks"], v[0]) == "" {
					ours, theirs := number(v[1]), number(p.integer(v[0]))
					in[theirs], out[ours] = ours, theirs
				}
			}
		}
		if kind == "amode" || kind == "assert" {
			convertBits(t, "in_"+kind, in)
			convertBits(t, "out_"+kind, out)
			continue
		}
		in, out = permutation(in, out), permutation(out, in)
		for _, s := range p.sections["synonyms"] {
			if pattern.MatchString(s[1]) {
				in[number(p.integer(s[0]))] = number(p.standardValue(s[1]))
			}
		}
		for _, f := range p.sections["fallbacks"] {
			if pattern.MatchString(f[0]) {
				out[number(p.standardValue(f[0]))] = number(p.integer(f[0]))
			}
		}
		convertValues(t, "in_"+kind, in)
		convertValues(t, "out_"+kind, out)
	}
}

// permutation extends a mapping to the values that have a name only at its other side, by giving them those that have
// one only at this side. So a bad argument stays bad, and any value comes back from a round trip as it was.
func permutation(forth, back map[int]int) map[int]int {
	all := maps.Clone(forth)
	for value := range back {
		if _, named := forth[value]; named {
			continue
		}
		image := value
		for earlier, taken := back[image]; taken; earlier, taken = back[image] {
			image = earlier
		}
		all[value] = image
	}
	return all
}

func convertValues(t *text, name string, images map[int]int) {
	t.line("\nstatic inline int %s(int value) {\n\tswitch (value) {", name)
	for _, value := range slices.Sorted(maps.Keys(images)) {
		if images[value] != value {
			t.line("\tcase %d: return %d;", value, images[value])
		}
	}
	t.line("\tdefault: return value;\n\t}\n}")
}

// convertBits turns bits without a name into one that has none in any ABI.
func convertBits(t *text, name string, images map[int]int) {
	named := 0
	t.line("\nstatic inline int %s(int bits) {\n\treturn", name)
	for _, bit := range slices.Sorted(maps.Keys(images)) {
		t.line("\t\t(bits & %d ? %d : 0) |", bit, images[bit])
		named |= bit
	}
	t.line("\t\t(bits & ~%d ? 1 << 30 : 0);\n}", named)
}
