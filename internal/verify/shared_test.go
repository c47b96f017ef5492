package verify

import (
	"context"
	"testing"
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
}
