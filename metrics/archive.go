package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// archiveMetrics have no series without --archive.
type archiveMetrics struct {
	written, errors            *prometheus.CounterVec
	missed                     *prometheus.CounterVec
	delay                      *prometheus.HistogramVec
	held, auditFailing         *prometheus.GaugeVec
	outboxEntries, outboxBytes *prometheus.GaugeVec
}

func (m *Metrics) registerArchive() {
	m.archive.written = m.counter("gleaner_archives_total", "Archives of workloads that were written whole.", "kind")
	m.archive.errors = m.counter("gleaner_archive_errors_total", "Attempts to archive a workload that failed. The source "+
		"is sink if the archive or a temporary file could not be listed or written, and otherwise cluster.", "kind", "source")
	m.archive.delay = m.histogram("gleaner_archive_log_delay_seconds",
		"Time from a container's end, by its Node's clock and rounded down to a second, until its log was in the archive.",
		[]float64{1, 2, 3, 5, 10, 30, 60, 300, 3600, 86400})
	m.archive.missed = m.counter("gleaner_archive_missed_total", "Pods that gleaner set out to archive, and of which a "+
		"log or its end was lost first. The cause is pod-gone, or log-gone if the Node or the kubelet no longer had it.",
		"cause")
	m.archive.held = m.gauge("gleaner_archive_held",
		"Workloads that are due, but stay because the last attempt to archive them failed.")
	m.archive.auditFailing = m.gauge("gleaner_audit_failing",
		"1 if the last write to the audit trail failed. Its entries then wait in the store's outbox.")
	m.archive.outboxEntries = m.gauge("gleaner_audit_outbox_entries",
		"Deletions that were still missing from the audit trail after the last attempt to write it.")
	m.archive.outboxBytes = m.gauge("gleaner_audit_outbox_bytes",
		"Size of those entries in the store. From 32 MiB, nothing is deleted.")
}

// Archived counts an archive that is complete.
func (m *Metrics) Archived(kind string) { m.archive.written.WithLabelValues(kind).Inc() }

// ArchiveFailed counts a failed attempt to archive a workload.
func (m *Metrics) ArchiveFailed(kind, source string) {
	m.archive.errors.WithLabelValues(kind, source).Inc()
}

// LogArchived records how long after its container's end a log was written.
func (m *Metrics) LogArchived(delay time.Duration) {
	m.archive.delay.WithLabelValues().Observe(max(delay, 0).Seconds())
}

// The causes of LogsMissed.
const (
	PodGone = "pod-gone"
	LogGone = "log-gone"
)

// LogsMissed counts Pods whose logs were lost. A count of 0 creates the series, so that the first loss shows as a rise.
func (m *Metrics) LogsMissed(cause string, pods int) {
	m.archive.missed.WithLabelValues(cause).Add(float64(pods))
}

// SetArchiveHeld records how many workloads stay because their archive has failed.
func (m *Metrics) SetArchiveHeld(n int) { m.archive.held.WithLabelValues().Set(float64(n)) }

// SetAudit records whether the last write to the audit trail failed, and what it has left in the outbox.
func (m *Metrics) SetAudit(failing bool, entries, bytes int) {
	m.archive.auditFailing.WithLabelValues().Set(boolToFloat(failing))
	m.archive.outboxEntries.WithLabelValues().Set(float64(entries))
	m.archive.outboxBytes.WithLabelValues().Set(float64(bytes))
}
