package controller

import (
	"context"
	"testing"
	"time"

	"gleaner/internal/cluster"
)

func TestSharedListServesOnlyOrphansThatItIsNewerThanAndOnlyWhileFresh(t *testing.T) {
	start := time.Unix(1e9, 0)
	now, lists := start, 0
	s := newShared(func() time.Time { return now }, func(context.Context, cluster.Query) (int, error) {
		lists++
		return lists, nil
	})
	for _, step := range []struct {
		at, orphanSince, goodUntil time.Duration
		list                       int
	}{
		{0, -time.Hour, 5 * time.Second, 1},
		{3 * time.Second, -time.Hour, 5 * time.Second, 1},
		{3 * time.Second, time.Second, 8 * time.Second, 2},
		{7 * time.Second, -time.Hour, 12 * time.Second, 3},
	} {
		now = start.Add(step.at)
		list, goodUntil, err := s.get(t.Context(), cluster.Query{}, start.Add(step.orphanSince))
		if list != step.list || goodUntil.Sub(start) != step.goodUntil || err != nil {
			t.Errorf("%+v: got list %d, good until %v, and %v", step, list, goodUntil.Sub(start), err)
		}
	}
}
