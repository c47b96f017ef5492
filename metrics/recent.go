package metrics

import "github.com/prometheus/client_golang/prometheus"

// recentDeletions has no series unless this process leads and has its store. A 0 from a standby, or from a Pod that
// is starting, would claim that nothing has been deleted.
type recentDeletions struct {
	desc *prometheus.Desc
	read func() (count int, known bool)
}

func (m *Metrics) registerRecentDeletions(state func() State) {
	d := Description{Name: "gleaner_recent_deletions", Type: "gauge", Help: "Deletions that entered the history in the " +
		"last hour, including what went with its owner. It survives a restart, and a dry run adds nothing to it. " +
		"Only the leader has a series."}
	m.register(recentDeletions{prometheus.NewDesc(d.Name, d.Help, nil, nil), func() (int, bool) {
		s := state()
		return s.RecentDeletions, s.StoreOpen && m.leader.Load()
	}}, d)
}

func (r recentDeletions) Describe(into chan<- *prometheus.Desc) { into <- r.desc }

func (r recentDeletions) Collect(into chan<- prometheus.Metric) {
	if count, known := r.read(); known {
		into <- prometheus.MustNewConstMetric(r.desc, prometheus.GaugeValue, float64(count))
	}
}
