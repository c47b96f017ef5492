package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"gleaner/store"
)

// removedMetrics count what the totals of gleaner history count.
type removedMetrics struct{ objects, pods, freedBytes prometheus.Counter }

func (m *Metrics) registerRemoved() {
	m.removed = removedMetrics{
		objects: m.counter("gleaner_removed_objects_total",
			"Objects that entered the history, including what went with its owner.").WithLabelValues(),
		pods: m.counter("gleaner_removed_pods_total",
			"Pods that gleaner deleted, or that went with what it deleted.").WithLabelValues(),
		freedBytes: m.counter("gleaner_freed_bytes_total", "Size of the deleted claims whose volumes are erased with them. "+
			"A volume that is retained, or that gleaner may not read, does not count.").WithLabelValues(),
	}
}

// Removed counts all that went with one DELETE.
func (m *Metrics) Removed(removed store.Removed) {
	m.removed.objects.Add(float64(removed.Objects))
	m.removed.pods.Add(float64(removed.Pods))
	// A counter panics at a negative number, which absurd sizes can add up to.
	m.removed.freedBytes.Add(float64(max(removed.FreedBytes, 0)))
}
