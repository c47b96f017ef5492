package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"gleaner/store"
)

// recentDeletions has no series unless this process leads and has its store. A 0 from a standby, or from a Pod that
// is starting, would claim that nothing has been deleted.
type recentDeletions struct {
	objects, pods, freedBytes *prometheus.Desc
	read                      func() (_ store.Removed, known bool)
}

func (m *Metrics) registerRecentDeletions(state func() State) {
	describe := func(name, help string) *prometheus.Desc {
		m.described = append(m.described, Description{Name: name, Type: "gauge", Help: help})
		return prometheus.NewDesc(name, help, nil, nil)
	}
	m.registry.MustRegister(recentDeletions{
		objects: describe("gleaner_recent_deletions", "Deletions that entered the history in the last hour, including "+
			"what went with its owner. It survives a restart, and a dry run adds nothing to it. Only the leader has a series."),
		pods:       describe("gleaner_recent_removed_pods", "Pods that went in those deletions."),
		freedBytes: describe("gleaner_recent_freed_bytes", "Storage that those deletions freed."),
		read: func() (store.Removed, bool) {
			s := state()
			return s.RecentDeletions, s.StoreOpen && m.leader.Load()
		},
	})
}

func (r recentDeletions) Describe(into chan<- *prometheus.Desc) {
	into <- r.objects
	into <- r.pods
	into <- r.freedBytes
}

func (r recentDeletions) Collect(into chan<- prometheus.Metric) {
	if removed, known := r.read(); known {
		into <- prometheus.MustNewConstMetric(r.objects, prometheus.GaugeValue, float64(removed.Objects))
		into <- prometheus.MustNewConstMetric(r.pods, prometheus.GaugeValue, float64(removed.Pods))
		into <- prometheus.MustNewConstMetric(r.freedBytes, prometheus.GaugeValue, float64(removed.FreedBytes))
	}
}
