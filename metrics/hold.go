package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// holdMetrics come only from the leader.
type holdMetrics struct{ remaining, deletions *prometheus.GaugeVec }

func (m *Metrics) registerHold() {
	m.hold.remaining = m.gauge("gleaner_change_hold_remaining_seconds",
		"Time until a changed policy begins to delete, or 0 if none is being held.")
	m.hold.deletions = m.gauge("gleaner_change_hold_deletions", "Objects that gleaner will delete when the hold ends, "+
		"without what they own. There is no series without a hold.", "kind")
}

// SetHoldRemaining records how long the hold has left.
func (m *Metrics) SetHoldRemaining(left time.Duration) {
	m.hold.remaining.WithLabelValues().Set(max(left, 0).Round(time.Second).Seconds())
}

// SetHoldDeletions records how many objects of each kind will go when the hold ends.
func (m *Metrics) SetHoldDeletions(kinds []string, counts map[string]int) {
	for _, kind := range kinds {
		m.hold.deletions.WithLabelValues(kind).Set(float64(counts[kind]))
	}
}

// EndHold records that there is no hold.
func (m *Metrics) EndHold() {
	m.SetHoldRemaining(0)
	m.hold.deletions.Reset()
}
