package clock_test

import (
	"testing"
	"testing/synctest"
	"time"

	"gleaner/internal/cluster/clock"
)

func TestClusterClockIsNeverAheadOfAServerThatHasCorrectedIt(t *testing.T) {
	for _, ahead := range []time.Duration{3*time.Hour + 300*time.Millisecond, -3 * time.Hour, 1500 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			c := clock.NewCluster()
			for range 30 {
				sent := time.Now()
				time.Sleep(70 * time.Millisecond)
				server := time.Now().Add(-ahead)
				c.Observe(server.Truncate(time.Second), sent, time.Now())
				if behind := server.Sub(c.Now()); behind < 0 || behind > time.Second {
					t.Fatalf("on a machine that is ahead by %v, the clock is behind the server's by %v", ahead, behind)
				}
			}
			if c.Jumps() != 0 {
				t.Error("the first correction counted as a jump")
			}
			c.Observe(time.Now().Add(10*time.Hour), time.Now(), time.Now())
			if c.Jumps() != 1 {
				t.Error("a jump was not counted")
			}
		})
	}
}
