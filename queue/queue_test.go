package queue

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

type fixture struct {
	*Queue
	time time.Time
}

func newFixture() *fixture {
	f := &fixture{time: time.Unix(1e9, 0)}
	f.Queue = New(Options{Now: f.now})
	return f
}

func (f *fixture) now() time.Time { return f.time }

// job is in the namespace that its first letter names.
func job(name string) object.Key { return object.Key{Kind: kinds.Job, Namespace: name[:1], Name: name} }

func (f *fixture) expectAfter(t *testing.T, d time.Duration, want ...string) {
	t.Helper()
	f.time = f.time.Add(d)
	f.Fire()
	var got []string
	for f.Len() > 0 {
		f.Next(func(key object.Key) { got = append(got, key.Name) })
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDeadlinesCanBeMovedAndCancelled(t *testing.T) {
	f := newFixture()
	for _, key := range []string{"later", "sooner", "cancelled"} {
		f.AddAt(job(key), f.time.Add(time.Minute))
	}
	f.AddAt(job("later"), f.time.Add(time.Hour))
	f.AddAt(job("sooner"), f.time.Add(time.Second))
	f.Forget(job("cancelled"))
	f.expectAfter(t, time.Second-1)
	f.expectAfter(t, 1, "sooner")
	f.expectAfter(t, time.Minute)
	f.expectAfter(t, time.Hour, "later")
	if _, left := f.Fire(); left {
		t.Error("a timer was left behind")
	}
}

func TestDeadlineCenturiesAwayDoesNotWrapAround(t *testing.T) {
	f := newFixture()
	f.AddAt(job("far"), f.time.AddDate(290, 0, 0))
	f.expectAfter(t, time.Hour)
}

func TestBackoffDoublesUpToFiveMinutes(t *testing.T) {
	f := newFixture()
	want := firstBackoff
	for range 80 {
		f.Retry(job("key"), 0)
		f.expectAfter(t, want-1)
		f.expectAfter(t, 1, "key")
		want = min(2*want, 5*time.Minute)
	}
	f.Forget(job("key"))
	f.Retry(job("key"), 3*time.Second)
	f.expectAfter(t, 2*time.Second)
	f.expectAfter(t, time.Second, "key")
}

func TestLanesAndRetriesTakeTurns(t *testing.T) {
	f := newFixture()
	for i, key := range []string{"a-retry1", "a-retry2", "a-retry3"} {
		f.Retry(job(key), time.Duration(i+1)*time.Second)
	}
	f.time = f.time.Add(time.Minute)
	f.Fire()
	for _, key := range []string{"a1", "a2", "b1"} {
		f.Add(job(key))
	}
	f.expectAfter(t, 0, "a-retry1", "a1", "b1", "a-retry2", "a2", "a-retry3")
}

func TestMaxFiredLosesNoDeadline(t *testing.T) {
	const keys, maxFired = 1000, 8
	q := New(Options{Now: time.Now, MaxFired: maxFired})
	for key := range keys {
		q.AddAt(job(fmt.Sprint(key)), time.Now().Add(-time.Second))
	}
	q.Fire()
	seen := map[object.Key]bool{}
	for q.Len() > 0 {
		if q.Len() > maxFired {
			t.Fatalf("the workqueue holds %d keys", q.Len())
		}
		q.Next(func(key object.Key) { seen[key] = true })
	}
	if len(seen) != keys {
		t.Errorf("%d of %d keys came out", len(seen), keys)
	}
}
