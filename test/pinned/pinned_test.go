// Package pinned compares gleaner's verdicts, fingerprints and RBAC rules with those that the
// files in testdata record. A refactoring must leave all three as they are.
package pinned

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var repin = flag.Bool("repin", false, "record today's behaviour in testdata, in place of checking it")

func assertPinned(t *testing.T, file, got string) {
	t.Helper()
	path := filepath.Join("testdata", file)
	if *repin {
		must(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	must(t, err)
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("gleaner no longer behaves as %s records (-pinned +now):\n%s\n"+
			"If the change is intended, run: go test ./test/pinned -repin", path, diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
