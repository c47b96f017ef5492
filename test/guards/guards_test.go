package main

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gleaner/test/process"
)

// 'make guards' is too slow for every run. In between, this test keeps its table in line with the code.
func TestEveryGuardHasATestAndIsStillInTheCode(t *testing.T) {
	mutants, err := findMutants(process.Root())
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(slices.Sorted(maps.Keys(guards)), slices.Sorted(maps.Keys(mutants))); diff != "" {
		t.Errorf("-in the table +in the code:\n%s", diff)
	}
}

func TestEachFormOfGuardIsTakenOut(t *testing.T) {
	for code, want := range map[string]string{
		"if v := f(); v || w { #\n}":            "if v := f(); false && (v || w) {",
		"switch {\ncase v: #\n}":                "case false && (v):",
		"// Why.\n#\nif v ||\nw {\n}":           "if false && (v ||\nw) {",
		"switch {\ncase u:\nf()\n#\ncase v:\n}": "case false && (v):",
		"return v && w #":                       "return true || (v && w)",
		"err = flush() #":                       "if false { err = flush() }",
		"f(\nfirst, #\nsecond,\n)":              "f(\n // guard: x\nsecond,",
		"_ = T{\nUID: &uid, #\nB: 1,\n}":        "T{\n // guard: x\nB: 1,",
	} {
		mutants := map[string]mutant{}
		err := addMutants(mutants, "x.go", "package x\nfunc _() {\n"+strings.Replace(code, "#", marker+"x", 1)+"\n}")
		if got := mutants["x"].source; err != nil || !strings.Contains(got, want) {
			t.Errorf("want %q in %q; the error is %v", want, got, err)
		}
	}
}
