package queue

import (
	"math"
	"slices"
	"testing"
	"time"
)

type fixture struct {
	*Queue[string]
	time time.Time
}

func newFixture() *fixture {
	f := &fixture{time: time.Unix(1e9, 0)}
	f.Queue = New(Options[string]{Now: func() time.Time { return f.time }, Lane: func(key string) string { return key[:1] }})
	return f
}

func (f *fixture) expectAfter(t *testing.T, d time.Duration, want ...string) {
	t.Helper()
	f.time = f.time.Add(d)
	f.Fire()
	var got []string
	for f.Len() > 0 {
		f.Next(func(key string) { got = append(got, key) })
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDeadlinesCanBeMovedAndCancelled(t *testing.T) {
	f := newFixture()
	for _, key := range []string{"later", "sooner", "cancelled"} {
		f.AddAt(key, f.time.Add(time.Minute))
	}
	f.AddAt("later", f.time.Add(time.Hour))
	f.AddAt("sooner", f.time.Add(time.Second))
	f.Forget("cancelled")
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
	f.AddAt("far", f.time.AddDate(290, 0, 0))
	f.expectAfter(t, time.Hour)
}

func TestBackoffDoublesUpToFiveMinutes(t *testing.T) {
	f := newFixture()
	want := firstBackoff
	for range 80 {
		f.Retry("key", 0)
		f.expectAfter(t, want-1)
		f.expectAfter(t, 1, "key")
		want = min(2*want, 5*time.Minute)
	}
	f.Forget("key")
	f.Retry("key", 3*time.Second)
	f.expectAfter(t, 2*time.Second)
	f.expectAfter(t, time.Second, "key")
}

func TestLanesAndRetriesTakeTurns(t *testing.T) {
	f := newFixture()
	for i, key := range []string{"a-retry1", "a-retry2", "a-retry3"} {
		f.Retry(key, time.Duration(i+1)*time.Second)
	}
	f.time = f.time.Add(time.Minute)
	f.Fire()
	for _, key := range []string{"a1", "a2", "b1"} {
		f.Add(key)
	}
	f.expectAfter(t, 0, "a-retry1", "a1", "b1", "a-retry2", "a2", "a-retry3")
}

func TestPaceAllowsNoBurst(t *testing.T) {
	now, pace, unlimited := time.Unix(1e9, 0), NewPace(4), NewPace(math.Inf(1))
	for range 2 {
		for slot := range 10 {
			if wait := pace.Reserve(now); wait != time.Duration(slot)*time.Second/4 || unlimited.Reserve(now) != 0 {
				t.Fatalf("slot %d has a wait of %v", slot, wait)
			}
		}
		now = now.Add(time.Hour)
	}
}

func TestMaxFiredLosesNoDeadline(t *testing.T) {
	const keys, maxFired = 1000, 8
	q := New(Options[int]{Now: time.Now, MaxFired: maxFired})
	for key := range keys {
		q.AddAt(key, time.Now().Add(-time.Second))
	}
	q.Fire()
	seen := map[int]bool{}
	for q.Len() > 0 {
		if q.Len() > maxFired {
			t.Fatalf("the workqueue holds %d keys", q.Len())
		}
		q.Next(func(key int) { seen[key] = true })
	}
	if len(seen) != keys {
		t.Errorf("%d of %d keys came out", len(seen), keys)
	}
}
