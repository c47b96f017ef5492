package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// forgetAfter is how long the series of an empty namespace are kept. It gives
// Prometheus ample time to scrape the namespace's last deletions.
const forgetAfter = time.Hour

// namespaces manages the series that have a namespace label, and drops them once the namespace has been
// empty for forgetAfter. Otherwise a CI system that creates a namespace per run would add series forever.
type namespaces struct {
	now       func() time.Time
	objects   *prometheus.GaugeVec
	deletions *prometheus.CounterVec

	mu     sync.Mutex
	byName map[string]*namespace
	pruned time.Time
}

type namespace struct {
	objects  int
	lastUsed time.Time
	series   map[series]prometheus.Gauge
}

// series identifies a series within a namespace. The action is empty for a series of gleaner_deletions_total.
type series struct{ kind, action, reason string }

// touchLocked returns a namespace's state, creating it if needed, and marks it as used now. The caller must hold n.mu.
func (n *namespaces) touchLocked(name string) *namespace {
	state := n.byName[name]
	if state == nil {
		// Prune here as well as at each scrape, so that the number of series is bounded even if nothing scrapes.
		n.pruneLocked()
		state = &namespace{series: map[series]prometheus.Gauge{}}
		n.byName[name] = state
	}
	state.lastUsed = n.now()
	return state
}

func (n *namespaces) prune() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pruneLocked()
}

func (n *namespaces) pruneLocked() {
	now := n.now()
	if now.Sub(n.pruned) < time.Minute {
		return
	}
	n.pruned = now
	for name, state := range n.byName {
		if state.objects > 0 || now.Sub(state.lastUsed) < forgetAfter {
			continue
		}
		for s := range state.series {
			n.objects.DeleteLabelValues(s.kind, name, s.action, s.reason)
			n.deletions.DeleteLabelValues(s.kind, name, s.reason)
		}
		delete(n.byName, name)
	}
}

// CountObjects adds delta to the number of objects with the given verdict.
func (m *Metrics) CountObjects(kind, namespace, action, reason string, delta int) {
	n := m.namespaces
	n.mu.Lock()
	defer n.mu.Unlock()
	state, key := n.touchLocked(namespace), series{kind, action, reason}
	gauge := state.series[key]
	if gauge == nil {
		gauge = n.objects.WithLabelValues(kind, namespace, action, reason)
		state.series[key] = gauge
		if action != "keep" {
			// Create the deletion counter at zero.
			// PromQL's increase() misses the first increment of a counter that it never saw at zero.
			n.deletions.WithLabelValues(kind, namespace, reason)
		}
	}
	gauge.Add(float64(delta))
	state.objects += delta
}

// Deleted counts a deletion. late is the time from the object's deadline to its deletion.
func (m *Metrics) Deleted(kind, namespace, reason string, late time.Duration) {
	m.lateness.WithLabelValues(kind).Observe(max(late, 0).Seconds())
	n := m.namespaces
	n.mu.Lock()
	defer n.mu.Unlock()
	n.touchLocked(namespace).series[series{kind: kind, reason: reason}] = nil
	n.deletions.WithLabelValues(kind, namespace, reason).Inc()
}
