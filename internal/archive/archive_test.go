package archive

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gleaner/internal/archive/sink"
)

func open(t *testing.T, dir string) *Archive {
	dir, err := filepath.Abs(dir)
	if err != nil {
		t.Fatal(err)
	}
	url, err := sink.ParseURL("file://" + dir)
	if err != nil {
		t.Fatal(err)
	}
	a, err := Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestNoNameLeavesItsFolder(t *testing.T) {
	for _, name := range []string{"", ".", "..", "../..", "/etc", `..\..`, "a/b", "a\x00"} {
		folder := Workload{Namespace: name, Kind: "job", Name: name, UID: name}.Folder()
		file := folder + "/" + Log{Pod: name, PodUID: name, Container: name}.Path()
		if !fs.ValidPath(file) || strings.Count(file, "/") != 7 || strings.ContainsAny(file, "\\\x00") {
			t.Errorf("the name %q gives %q", name, file)
		}
	}
	inside, outside := t.TempDir(), t.TempDir()
	if err := os.Symlink(outside, inside+"/link"); err != nil {
		t.Fatal(err)
	}
	if err := open(t, inside).Put(t.Context(), "link/file", sink.Bytes(nil)); err == nil {
		t.Error("a symbolic link led out of the archive")
	}
}

// testdata/v1 is an archive of format 1, and must never change.
func TestArchiveOfEveryFormatCanBeRead(t *testing.T) {
	a := open(t, "testdata/v1")
	index, err := a.Find(t.Context(), Workload{Namespace: "batch", Kind: "job", Name: "train"})
	if err != nil {
		t.Fatal(err)
	}
	var logs bytes.Buffer
	err = a.WriteLogs(t.Context(), index, LogFilter{}, &logs, func(warning string) { t.Error(warning) })
	manifest, manifestErr := a.Manifest(t.Context(), index)
	if logs.String() != "out of memory\n" || !bytes.Contains(manifest, []byte(`"Job"`)) || err != nil ||
		manifestErr != nil {
		t.Errorf("the logs are %q (%v), and the manifest is %q (%v)", &logs, err, manifest, manifestErr)
	}
}
