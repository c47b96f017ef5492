package store

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func deletionIn(namespace string, n int, at time.Time) Deletion {
	d := Deletion{Record: record("configmap", n), At: at}
	d.Namespace = namespace
	return d
}

func TestNoRecordFailsABatch(t *testing.T) {
	f := newFixture(t)
	var names []string
	for n := range 2 {
		r := record("role", n)
		r.Name, r.DeleteAt = strings.Repeat("r", 33_000)+fmt.Sprint(n), time.Date(10_000, 1, 1, 0, 0, 0, 0, time.UTC)
		names = append(names, r.Name)
		f.Put(r)
		f.Begin(Deletion{Record: r, At: f.now})
		f.Complete(Deletion{Record: r, At: f.now})
	}
	f.restart()
	for _, name := range names {
		pending, err := f.PendingRecord(Ref{"role", "batch", name})
		f.must(err)
		deleted, err := f.LastDeletion(Ref{"role", "batch", name})
		f.must(err)
		if pending == nil || pending.Name != name || deleted == nil || deleted.Name != name {
			t.Errorf("the record is lost or mixed up: %v, %v", pending != nil, deleted != nil)
		}
	}
}

func TestHeaviestNamespaceLosesItsHistoryFirst(t *testing.T) {
	f := newFixture(t)
	light := deletionIn("light", 0, f.now)
	f.Complete(light)
	for n := 1; n < 2*HistoryLimit>>20; n++ {
		f.now = f.now.Add(time.Second)
		heavy := deletionIn("heavy", n, f.now)
		heavy.Manifest = make([]byte, 1<<20)
		f.Complete(heavy)
		f.must(f.Flush())
	}
	f.restart()
	kept, err := f.LastDeletion(light.Ref)
	f.must(err)
	evicted, err := f.LastDeletion(deletionIn("heavy", 1, f.now).Ref)
	f.must(err)
	if kept == nil || evicted != nil {
		t.Errorf("the light namespace has its entry: %v; the heavy one has its oldest: %v", kept != nil, evicted != nil)
	}
}

func TestManifestFullOfEscapesTakesNoMoreThanItsObject(t *testing.T) {
	f := newFixture(t)
	d := deletionIn("batch", 0, f.now)
	d.Manifest = bytes.Repeat([]byte(`\u0001`), 1<<20)
	f.Begin(d)
	f.restart()
	intents := all(f, f.Intents())
	f.Complete(d)
	f.restart()
	history := all(f, f.History("configmap", time.Time{}))
	if size := f.Stats().Bytes; size > 1<<20 || !bytes.Equal(intents[0].Manifest, d.Manifest) ||
		!bytes.Equal(history[0].Manifest, d.Manifest) {
		t.Errorf("the store has %d bytes, or the manifest has changed", size)
	}
}

func TestLookUpFindsTheLatestOfOneObject(t *testing.T) {
	f := newFixture(t)
	for n, namespace := range []string{"a", "a-b", "ab", "a"} {
		d := deletionIn(namespace, 1, f.now.Add(time.Duration(n)*time.Second))
		d.UID = fmt.Sprint(namespace, n)
		f.Complete(d)
		f.Put(deletionIn(namespace, n, f.now).Record)
	}
	f.restart()
	name := record("", 1).Name
	for namespace, want := range map[string]string{"a": "a3", "a-b": "a-b1", "ab": "ab2", "": "a3", "b": ""} {
		d, err := f.LastDeletion(Ref{"configmap", namespace, name})
		f.must(err)
		if (d == nil) != (want == "") || (d != nil && d.UID != want) {
			t.Errorf("in %q: got %+v, want %s", namespace, d, want)
		}
	}
	for n := range 5 {
		r, err := f.PendingRecord(Ref{Kind: "configmap", Name: record("", n).Name})
		f.must(err)
		if (r != nil) != (n < 4) {
			t.Errorf("record %d in any namespace: got %+v", n, r)
		}
	}
}

func TestRemovedFileIsWrittenAgain(t *testing.T) {
	f := newFixture(t)
	f.Put(record("service", 1))
	f.must(f.Flush())
	f.must(os.RemoveAll(filepath.Dir(f.file)))
	f.Put(record("service", 2))
	f.must(f.Flush())
	if f.Stats().WriteErrors != 1 {
		t.Error("the removal was not counted")
	}
	f.restart()
	if diff := cmp.Diff([]Record{record("service", 1), record("service", 2)}, all(f, f.Pending())); diff != "" {
		t.Error(diff)
	}
}

func TestObjectsThatComeAndGoWhileWritesFailAreForgotten(t *testing.T) {
	f := newFixture(t)
	f.Put(record("service", 0))
	f.must(f.Flush())
	// Every write fails while another file has the store's path.
	f.must(os.Rename(f.file, f.file+".moved"))
	f.must(os.WriteFile(f.file, nil, 0o600))
	for n := range 100 {
		f.Put(record("service", n))
		f.Drop(record("service", n).Ref)
		if f.Flush() == nil {
			t.Fatal("a write succeeded")
		}
	}
	if staged := f.Stats().Staged; staged != 1 {
		t.Errorf("%d changes are staged, but only one record is on disk", staged)
	}
	f.must(os.Rename(f.file+".moved", f.file))
	f.restart()
	if left := all(f, f.Pending()); len(left) > 0 {
		t.Errorf("got %v", left)
	}
}
