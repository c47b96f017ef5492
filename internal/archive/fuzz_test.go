package archive

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner/internal/archive/sink"
)

// A log's path has the same depth whatever its names are, and gives back those that Kubernetes allows.
func FuzzLogPath(f *testing.F) {
	f.Add("train-x.1", "0b8f6c1e", "main", uint16(0))
	f.Add("..", "", "../a", uint16(12))
	f.Add("a/b", `..\`, "a.1.log\x00", uint16(1))
	f.Fuzz(func(t *testing.T, pod, uid, container string, run uint16) {
		want := Log{Pod: pod, PodUID: uid, Container: container, Run: int(run)}
		want.File = want.Path()
		if !fs.ValidPath(want.File) || strings.Count(want.File, "/") != 3 || strings.ContainsAny(want.File, "\\\x00") {
			t.Fatalf("%+v leaves its folder", want)
		}
		for _, name := range []string{pod, uid, container} {
			if validation.IsDNS1123Subdomain(name) != nil {
				return
			}
		}
		if got, isLog := LogAt(want.File); !isLog || !cmp.Equal(got, want) {
			t.Errorf("%+v reads back as %+v", want, got)
		}
	})
}

// confinedSink fails the test if a file outside one folder is opened.
type confinedSink struct {
	sink.Sink
	t      *testing.T
	folder string
}

func (s confinedSink) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	if !strings.HasPrefix(path.Clean(name), s.folder+"/") {
		s.t.Errorf("%q is outside the workload's folder", name)
	}
	return s.Sink.Open(ctx, name)
}

// An index is read whole or not at all, and nothing in it leads a reader to another workload's files.
func FuzzIndex(f *testing.F) {
	workload := Workload{Namespace: "batch", Kind: "job", Name: "train", UID: "u1"}
	released, err := os.ReadFile(path.Join("testdata/v1", workload.Folder(), IndexFile))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(released)
	f.Add(released[:len(released)/2])
	f.Add([]byte(`{"format": 1000}`))
	f.Add([]byte(`{"format": 1, "namespace": "other", "uid": "../../../other", "logs": [` +
		`{"pod": "..", "podUID": "../../..", "container": "../a", "run": 0, "file": "../../../../other/a.0.log"}]}`))
	dir := f.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/v1")); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(filepath.Join(dir, workload.Folder(), IndexFile), data, 0o600); err != nil {
			t.Fatal(err)
		}
		a := open(t, dir)
		a.Sink = confinedSink{a.Sink, t, workload.Folder()}
		index, err := a.Find(t.Context(), workload)
		if err != nil {
			if bytes.Equal(data, released) {
				t.Error(err)
			}
			return
		}
		var want Index
		if err := json.Unmarshal(data, &want); err != nil || want.Format > Format || !cmp.Equal(want.Logs, index.Logs) {
			t.Fatalf("%q was read as %+v; encoding/json gives %+v, %v", data, index, want, err)
		}
		if _, err := a.Manifest(t.Context(), index); err != nil {
			t.Error(err)
		}
		for _, l := range index.Logs {
			// The logs that an index names need not exist.
			_ = a.WriteLogs(t.Context(), index, LogFilter{Pod: l.Pod, Container: l.Container}, io.Discard, func(string) {})
		}
	})
}
