package main

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestGeneratedFilesAreUpToDate(t *testing.T) {
	t.Chdir("../..")
	err := forEachStale(func(file, got, want string) error {
		t.Errorf("%s is out of date; run make generate:\n%s", file, cmp.Diff(got, want))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestSectionIsReplacedAndNothingElse(t *testing.T) {
	page := func(second string) string {
		return "<!-- generated: a -->\n1\n<!-- end -->\nText\n<!-- generated: b -->\n" + second + "<!-- end -->\nMore\n"
	}
	if got, err := (output{section: "b", text: "new\n"}).placeIn(page("old\n")); err != nil || got != page("new\n") {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := (output{section: "c"}).placeIn(page("")); err == nil {
		t.Error("a missing section was not reported")
	}
}
