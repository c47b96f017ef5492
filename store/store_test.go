package store

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 123, time.UTC)

// fixture is a store in a real file, with a fake clock that the test sets.
type fixture struct {
	*Store
	t    *testing.T
	file string
	now  time.Time
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, file: filepath.Join(t.TempDir(), "new", "gleaner.db"), now: epoch}
	f.open()
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) open() {
	f.t.Helper()
	var err error
	f.Store, err = Open(f.file, Options{Now: func() time.Time { return f.now }, Retention: 7 * 24 * time.Hour})
	f.must(err)
}

// restart flushes, closes and reopens the store. It fails the test if the file is then found damaged.
func (f *fixture) restart() {
	f.t.Helper()
	f.must(f.Flush())
	f.must(f.Close())
	f.open()
	if f.Stats().Resets > 0 {
		f.t.Fatal("a healthy store was moved aside")
	}
}

func (f *fixture) bytes() []byte {
	data, err := os.ReadFile(f.file)
	f.must(err)
	return data
}

func all[T Record | Deletion](f *fixture, values iter.Seq2[T, error]) (list []T) {
	f.t.Helper()
	for v, err := range values {
		f.must(err)
		list = append(list, v)
	}
	return list
}

func record(kind string, n int) Record {
	return Record{
		Ref: Ref{Kind: kind, Namespace: "batch", Name: fmt.Sprintf("name-%05d", n)}, UID: fmt.Sprint("uid-", n),
		APIVersion: "v1", APIKind: "Service", Reason: "job-gone", Message: "There is no Job.",
		Since: epoch, Fingerprint: uint64(n) + 1, DeleteAt: epoch.Add(time.Hour),
	}
}

func TestFlushedRecordsSurviveARestart(t *testing.T) {
	f := newFixture(t)
	var want []Record
	for n := range 5000 {
		f.Put(record("service", n))
	}
	f.restart()
	for n := range 5000 {
		if r := record("service", n); n%3 == 0 || n < 1000 {
			f.Drop(r.Ref)
		} else {
			want = append(want, r)
		}
	}
	f.restart()
	if diff := cmp.Diff(want, all(f, f.Pending())); diff != "" {
		t.Error(diff)
	}
}

func TestFailedWriteKeepsItsChanges(t *testing.T) {
	f := newFixture(t)
	db := f.db.Load()
	db.MaxSize = len(f.bytes())
	for n := range 2000 {
		f.Put(record("service", n))
	}
	if err := f.Flush(); err == nil || !f.Stats().Failing || f.Stats().WriteErrors != 1 || f.Flush() == nil {
		t.Fatalf("got %v and %+v from a store that cannot grow", err, f.Stats())
	}
	f.Drop(record("service", 0).Ref)
	db.MaxSize = 0
	f.restart()
	if n := len(all(f, f.Pending())); n != 1999 {
		t.Errorf("%d records, want 1999", n)
	}
}

func TestNewerFormatIsLeftAsItIs(t *testing.T) {
	f := newFixture(t)
	f.stage(metaBucket, versionKey, encode[uint64](formatVersion+1))
	f.must(errors.Join(f.Flush(), f.Close()))
	before := f.bytes()
	if _, err := Open(f.file, Options{}); !errors.Is(err, ErrNewer) || !bytes.Equal(before, f.bytes()) {
		t.Errorf("got %v, or the file changed", err)
	}
}

func TestBudgetIsASlidingHourThatSurvivesRestarts(t *testing.T) {
	f := newFixture(t)
	expect := func(want int) {
		t.Helper()
		f.restart()
		if f.Spent() != want {
			t.Errorf("after %v, %d are spent; want %d", f.now.Sub(epoch), f.Spent(), want)
		}
	}
	first := Deletion{Record: record("job", 1), At: f.now}
	f.Begin(first)
	f.now = f.now.Add(40 * time.Minute)
	done, refused := Deletion{Record: record("job", 2), At: f.now}, Deletion{Record: record("job", 3), At: f.now}
	f.Begin(done)
	f.Begin(refused)
	expect(3)
	f.Complete(done)
	f.Abandon(refused)
	expect(2)
	if diff := cmp.Diff([]Deletion{first}, all(f, f.Intents())); diff != "" {
		t.Error(diff)
	}
	f.now = epoch.Add(time.Hour)
	expect(2)
	f.now = epoch.Add(62 * time.Minute)
	expect(1)
	f.Abandon(first)
	expect(1)
}

func TestHistoryExpires(t *testing.T) {
	f := newFixture(t)
	for day := range 10 {
		f.now = epoch.AddDate(0, 0, day)
		f.Complete(Deletion{Record: record("job", day), At: f.now})
	}
	f.restart()
	if n := len(all(f, scanDeletions(f.Store, historyPrefix+"job", nil, storedDeletion.whole))); n != 8 {
		t.Errorf("%d entries are on disk, want those of the last 7 days", n)
	}
	if recent := all(f, f.History("job", f.now.AddDate(0, 0, -1))); len(recent) != 2 || recent[0].UID != "uid-8" {
		t.Errorf("since yesterday: %v", recent)
	}
}

func TestFloodOfOneKindPushesOutOnlyItsOwnHistory(t *testing.T) {
	f := newFixture(t)
	f.Complete(Deletion{Record: record("job", 0), At: f.now})
	const flood = 4 * HistoryLimit >> 20
	for n := range flood {
		f.now = f.now.Add(time.Second)
		f.Complete(Deletion{Record: record("configmap", n), At: f.now, Manifest: make([]byte, 1<<20)})
		f.must(f.Flush())
	}
	f.restart()
	kept := all(f, f.History("configmap", time.Time{}))
	start, err := f.HistoryStart("configmap")
	f.must(err)
	if len(kept) != HistoryLimit>>20-1 || !start.Equal(kept[0].At.Add(-time.Second)) || f.Stats().Bytes > 2*HistoryLimit {
		t.Errorf("%d entries since %v take %d bytes", len(kept), start, f.Stats().Bytes)
	}
	if start, _ := f.HistoryStart("job"); len(all(f, f.History("job", time.Time{}))) != 1 || !start.Equal(epoch) {
		t.Errorf("the Jobs' history was touched; it starts at %v", start)
	}
}
