package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gleaner/test/process"
)

// 'make guards' is too slow for every run. In between, this test and the next keep its table in line with the code.
func TestEveryGuardHasATestAndIsStillInTheCode(t *testing.T) {
	o, err := readOverlay(process.Root())
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(slices.Sorted(maps.Keys(guards)), slices.Sorted(maps.Keys(o.guards))); diff != "" {
		t.Errorf("-in the table +in the code:\n%s", diff)
	}
}

func TestEveryNamedTestExists(t *testing.T) {
	for guard, tests := range guards {
		for _, named := range tests {
			function, _, _ := strings.Cut(named.name, "/")
			files, _ := filepath.Glob(filepath.Join(process.Root(), named.pkg, "*_test.go"))
			if !slices.ContainsFunc(files, func(path string) bool {
				source, _ := os.ReadFile(path)
				return strings.Contains(string(source), "\nfunc "+function+"(")
			}) {
				t.Errorf("%s: there is no %s in %s", guard, function, named.pkg)
			}
		}
	}
}

func TestEachFormOfGuardGetsASwitch(t *testing.T) {
	for code, want := range map[string]string{
		"if v := f(); v || w { #\n}":            `if v := f(); !Off("x") && (v || w) {`,
		"// Why.\n#\nif v ||\nw {\n}":           "if !Off(\"x\") && (v ||\nw) {",
		"switch {\ncase v: #\n}":                `case !Off("x") && (v):`,
		"switch {\ncase u:\nf()\n#\ncase v:\n}": `case !Off("x") && (v):`,
		"return v && w #":                       `return Off("x") || (v && w)`,
		"err = flush() #":                       `if !Off("x") { err = flush() }`,
		"_ = []T{\nfirst,\nsecond, #\n}":        `Without("x", 1, []T{`,
		"_ = T{\nUID: &uid, #\nB: 1,\n}":        `UID: OrZero("x", &uid),`,
	} {
		o := newOverlay()
		err := o.add("x.go", "package x\nfunc _() {\n"+strings.Replace(code, "#", marker+"x", 1)+"\n}")
		if got := strings.ReplaceAll(o.sources["x.go"], "guardprobe.", ""); err != nil || !strings.Contains(got, want) {
			t.Errorf("want %q in %q; the error is %v", want, got, err)
		}
	}
}

// The tests below are real ones. They are compiled from an overlay, in the place of the probe's own tests.
func TestOnlyAnAssertionOfTheNamedTestIsACatch(t *testing.T) {
	source := `package probe_test
		import ("errors"; "testing")
		func must(t *testing.T) { t.Helper(); t.Fatalf("%v", "no disk") }
		func TestAsserts(t *testing.T) { t.Log("a line"); t.Errorf("got %d", 1) }
		func TestAssertsInASubtest(t *testing.T) { t.Run("sub", func(t *testing.T) { t.Fatal("a diff") }) }
		func TestPasses(t *testing.T) { t.Log("a line") }
		func TestSkips(t *testing.T) { t.Skip() }
		func TestPassesAnErrorOn(t *testing.T) { t.Fatal(errors.New("no disk")) }
		func TestFailsInMust(t *testing.T) { must(t) }
		func TestAssertsTooLate(t *testing.T) { t.Error(errors.New("no disk")); t.Error("a diff") }
		func TestPanics(t *testing.T) { t.Error("a diff"); panic("boom") }`
	const pkg = "test/guards/probe"
	o, dir := newOverlay(), t.TempDir()
	if err := o.add(filepath.Join(process.Root(), pkg, "example_test.go"), source); err != nil {
		t.Fatal(err)
	}
	if err := build(t.Context(), o, dir, []string{pkg}); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"TestAsserts":           "got 1 <nil>",
		"TestAssertsInASubtest": "a diff <nil>",
		"TestPasses":            "it passed",
		"TestSkips":             "did not run",
		"TestThatIsGone":        "did not run",
		"TestPassesAnErrorOn":   "on no assertion",
		"TestFailsInMust":       "on no assertion",
		"TestAssertsTooLate":    "on no assertion",
		"TestPanics":            "it crashed",
	} {
		// TestAsserts fails beside each of them.
		assertion, err := runTests(t.Context(), dir, pkg, "", name, "TestAsserts").failedAssertion(name)
		if got := fmt.Sprint(assertion, " ", err); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
