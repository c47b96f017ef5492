package archive

import (
	"bytes"
	"fmt"
	"io"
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

func TestNameWithManyArchivesIsAnsweredWithACount(t *testing.T) {
	dir, w := t.TempDir(), Workload{Namespace: "batch", Kind: "job", Name: "train"}
	write := func(uid, index string) {
		folder := filepath.Join(dir, "batch/job/train", uid)
		if err := os.MkdirAll(folder, 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(folder, IndexFile), []byte(index), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	many := &Found{Index: Index{Workload: w}}
	for i := range 3000 {
		uid := fmt.Sprintf("%036d", i)
		write(uid, fmt.Sprintf(`{"format": 1, "createdAt": "%d-01-31T09:00:00Z"}`, 2000+(i+1000)%3000))
		many.Logs = append(many.Logs, Log{Pod: uid, Container: uid})
	}
	a := open(t, dir)
	index, err := a.Find(t.Context(), w)
	if err != nil || index.CreatedAt.Year() != 4999 {
		t.Fatalf("the last archive is %.200v: %v", index, err)
	}
	_, wrongUID := a.Find(t.Context(), Workload{Namespace: "batch", Kind: "job", Name: "train", UID: "typo"})
	wrongPod := a.WriteLogs(t.Context(), many, LogFilter{Pod: "typo"}, io.Discard, nil)
	for _, message := range []string{fmt.Sprint(index.Notes), fmt.Sprint(wrongUID), fmt.Sprint(wrongPod)} {
		if len(message) > 1000 || !strings.Contains(message, "3000") {
			t.Errorf("a message has %d bytes: %.300s", len(message), message)
		}
	}

	write("damaged", `{"format": 1, "created`)
	if index, err = a.Find(t.Context(), w); err != nil || !strings.Contains(fmt.Sprint(index.Notes), "damaged") {
		t.Errorf("one damaged archive hides the others, or is passed over in silence: %v", err)
	}
	w.UID = "damaged"
	if _, err = a.Find(t.Context(), w); err == nil || !strings.Contains(err.Error(), "cannot read") {
		t.Errorf("the damaged archive gives %v", err)
	}
}
