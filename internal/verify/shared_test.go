package verify

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/cluster/clock"
)

func TestSharedListServesOnlyOrphansThatItIsNewerThanAndOnlyWhileFresh(t *testing.T) {
	start := time.Unix(1e9, 0)
	now, lists := &clock.Stopped{}, 0
	s := NewSharedReads(now, func(context.Context, cluster.Query) (int, error) {
		lists++
		return lists, nil
	})
	for _, step := range []struct {
		at, orphanSince, validUntil time.Duration
		list                        int
	}{
		{0, -time.Hour, 5 * time.Second, 1},
		{3 * time.Second, -time.Hour, 5 * time.Second, 1},
		{3 * time.Second, time.Second, 8 * time.Second, 2},
		{7 * time.Second, -time.Hour, 12 * time.Second, 3},
	} {
		now.At = start.Add(step.at)
		list, validUntil, err := s.Get(t.Context(), cluster.Query{}, start.Add(step.orphanSince))
		if list != step.list || validUntil.Sub(start) != step.validUntil || err != nil {
			t.Errorf("%+v: got list %d, valid until %v, and %v", step, list, validUntil.Sub(start), err)
		}
	}

	// A list that is still under way is too old for an orphan that is newer than its start.
	synctest.Test(t, func(t *testing.T) {
		slow := NewSharedReads(clock.Real{}, func(context.Context, cluster.Query) (time.Time, error) {
			defer time.Sleep(2 * time.Second)
			return time.Now(), nil
		})
		go func() { _, _, _ = slow.Get(t.Context(), cluster.Query{}, time.Time{}) }()
		time.Sleep(time.Second)
		orphanSince := time.Now()
		if began, _, err := slow.Get(t.Context(), cluster.Query{}, orphanSince); began.Before(orphanSince) || err != nil {
			t.Errorf("an orphan since %v got the list that began at %v, and %v", orphanSince, began, err)
		}
	})
}
