package turns

import (
	"testing"
	"time"

	"gleaner/internal/cluster/clock"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/metrics"
)

func TestKeyThatIsAddedDuringItsAttemptHoldsUpNoOther(t *testing.T) {
	all := New(Config{Name: "test", Workers: 8, Rate: 20, Metrics: metrics.New(metrics.Options{Now: time.Now}).Workqueue(), Clock: clock.Real{}})
	slow := object.Key{Kind: kinds.Job, Namespace: "a", Name: "slow"}
	all.Add(slow)
	all.Queue.Next(func(key object.Key) {
		turn := all.Take(key)
		turn.Paced()
		all.Add(slow)
		all.Add(object.Key{Kind: kinds.Job, Namespace: "a", Name: "other"})
		if all.Queue.Len() != 1 {
			t.Error("the other key has to wait for the slow one")
		}
		turn.End(true, false)
	})
	if all.Queue.Len() != 2 {
		t.Errorf("the workqueue has %d keys, want the other key and the slow one again", all.Queue.Len())
	}
}
