package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// forgetAfter leaves Prometheus ample time to scrape a namespace's last deletions.
const forgetAfter = time.Hour

// namespaces owns the series that have a namespace label, and drops those of a
// namespace that has long been empty: CI systems make a namespace for every run.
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

// series has no action if it is one of gleaner_deletions_total.
type series struct{ kind, action, reason string }

func newNamespaces(now func() time.Time, objects *prometheus.GaugeVec, deletions *prometheus.CounterVec) *namespaces {
	return &namespaces{now: now, objects: objects, deletions: deletions, byName: map[string]*namespace{}}
}

// use returns a namespace's state. The caller holds the lock.
func (n *namespaces) use(name string) *namespace {
	space := n.byName[name]
	if space == nil {
		// Pruning here too bounds the series when nothing scrapes.
		n.pruneLocked()
		space = &namespace{series: map[series]prometheus.Gauge{}}
		n.byName[name] = space
	}
	space.lastUsed = n.now()
	return space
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
	for name, space := range n.byName {
		if space.objects > 0 || now.Sub(space.lastUsed) < forgetAfter {
			continue
		}
		for s := range space.series {
			n.objects.DeleteLabelValues(s.kind, name, s.action, s.reason)
			n.deletions.DeleteLabelValues(s.kind, name, s.reason)
		}
		delete(n.byName, name)
	}
}

// CountObjects adds delta to the objects with the given verdict.
func (m *Metrics) CountObjects(kind, namespace, action, reason string, delta int) {
	n := m.namespaces
	n.mu.Lock()
	defer n.mu.Unlock()
	space, key := n.use(namespace), series{kind, action, reason}
	gauge := space.series[key]
	if gauge == nil {
		gauge = n.objects.WithLabelValues(kind, namespace, action, reason)
		space.series[key] = gauge
		if action != "keep" {
			// increase() misses the first deletion of a counter that was not seen at zero.
			n.deletions.WithLabelValues(kind, namespace, reason)
		}
	}
	gauge.Add(float64(delta))
	space.objects += delta
}

// Deleted counts a deletion that came late by the given time.
func (m *Metrics) Deleted(kind, namespace, reason string, late time.Duration) {
	m.lateness.WithLabelValues(kind).Observe(max(late, 0).Seconds())
	n := m.namespaces
	n.mu.Lock()
	defer n.mu.Unlock()
	n.use(namespace).series[series{kind: kind, reason: reason}] = nil
	n.deletions.WithLabelValues(kind, namespace, reason).Inc()
}
