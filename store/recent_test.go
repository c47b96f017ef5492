package store

import (
	"bytes"
	"testing"
	"time"

	"gleaner/internal/policy"
)

// deleteNow records a whole deletion, with the given number of objects that went with it.
func (f *fixture) deleteNow(kind string, n, owned int, manifest []byte) {
	d := Deletion{Record: record(kind, n), At: f.now, Manifest: manifest}
	for i := range owned {
		entry := Deletion{Record: record("secret", 100*n+i)}
		entry.Reason = string(policy.WithOwner)
		d.Cascade = append(d.Cascade, entry)
	}
	f.Begin(d)
	f.Complete(d)
}

// assertRecent checks the count before and after a restart.
func (f *fixture) assertRecent(want int) {
	f.t.Helper()
	before := f.RecentDeletions().Objects
	f.restart()
	if after := f.RecentDeletions().Objects; before != want || after != want {
		f.t.Errorf("%d recent deletions, and %d after a restart; want %d", before, after, want)
	}
}

func TestRecentDeletionsAreTheLastHourOfTheHistory(t *testing.T) {
	f := newFixture(t)
	f.assertRecent(0)
	f.deleteNow("job", 1, 2, nil)
	f.now = epoch.Add(30 * time.Minute)
	f.deleteNow("service", 2, 0, nil)
	refused := Deletion{Record: record("job", 3), At: f.now}
	f.Begin(refused)
	f.Abandon(refused)
	f.Begin(Deletion{Record: record("job", 4), At: f.now})
	f.assertRecent(4)
	f.now = epoch.Add(time.Hour - time.Second)
	f.assertRecent(4)
	f.now = epoch.Add(time.Hour + time.Second)
	f.assertRecent(1)
	f.now = epoch.Add(2 * time.Hour)
	f.assertRecent(0)
}

func TestRecentDeletionsIncludeWhatTheHistoryHasDropped(t *testing.T) {
	f := newFixture(t)
	f.deleteNow("job", 1, 2, nil)
	f.now = epoch.Add(30 * time.Minute)
	f.Begin(Deletion{Record: record("job", 2), At: f.now})
	const large = 40
	for n := range large {
		f.deleteNow("configmap", n, 0, bytes.Repeat([]byte("x"), 1<<20))
	}
	f.must(f.Flush())
	if kept := len(all(f, f.HistoryWithoutManifests("configmap", time.Time{}))); kept >= large {
		t.Fatalf("the history has kept all %d entries", kept)
	}
	f.assertRecent(3 + large)
	f.now = epoch.Add(time.Hour + time.Second)
	f.assertRecent(large)
}
