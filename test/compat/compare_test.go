package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestBreaksNamesRemovalsAndChangesButNotAdditions(t *testing.T) {
	released := facts{"gleaner run": "", "gleaner plan": "", "gleaner run --workers default": `"64"`}
	current := facts{"gleaner run": "", "gleaner new": "", "gleaner run --workers default": `"32"`}
	want := []string{"removed: gleaner plan", `changed: gleaner run --workers default: was "64", is now "32"`}
	if diff := cmp.Diff(want, breaks(released, current)); diff != "" {
		t.Error(diff)
	}
}

func inEveryArea(found facts) surface {
	all := surface{}
	for _, area := range areas {
		all[area.name] = found
	}
	return all
}

func record(t *testing.T, records, release string, found facts) {
	t.Helper()
	if err := writeRecord(records, release, inEveryArea(found)); err != nil {
		t.Fatal(err)
	}
}

func TestEveryReleaseIsChecked(t *testing.T) {
	records := t.TempDir()
	record(t, records, "v1", facts{"old": "a = b"})
	record(t, records, "v2", facts{"new": ""})
	if err := check(io.Discard, records, inEveryArea(facts{"old": "a = b", "new": ""})); err != nil {
		t.Errorf("a surface with the facts of both releases failed: %v", err)
	}
	for want, current := range map[string]facts{"removed: old": {"new": ""}, "removed: new": {"old": "a = b"}} {
		var out strings.Builder
		err := check(&out, records, inEveryArea(current))
		if !errors.Is(err, errBroken) || !strings.Contains(out.String(), want) {
			t.Errorf("want %q, got the error %v and:\n%s", want, err, &out)
		}
	}
}

func TestMissingRecordFailsTheCheck(t *testing.T) {
	records, found := t.TempDir(), facts{"fact": ""}
	if check(io.Discard, records, inEveryArea(found)) == nil {
		t.Error("the check passed without a release")
	}
	record(t, records, "v1", found)
	if err := os.Remove(filepath.Join(records, "v1", "metrics.txt")); err != nil {
		t.Fatal(err)
	}
	if check(io.Discard, records, inEveryArea(found)) == nil {
		t.Error("the check passed without metrics.txt")
	}
}

func TestRecordIsNeverReplaced(t *testing.T) {
	records := t.TempDir()
	record(t, records, "v1", facts{"old": ""})
	if err := writeRecord(records, "v1", inEveryArea(facts{"new": ""})); !errors.Is(err, os.ErrExist) {
		t.Errorf("recording v1 again gave the error %v", err)
	}
}
