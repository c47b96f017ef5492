package metrics

import (
	"context"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientmetrics "k8s.io/client-go/tools/metrics"
	"k8s.io/client-go/util/workqueue"
)

// registerClientGo registers the workqueue and REST client metrics, under the names that Kubernetes gives them.
func (m *Metrics) registerClientGo() {
	w, waits := &m.workqueue, prometheus.ExponentialBuckets(1e-5, 10, 10)
	w.depth = m.gauge("workqueue_depth", "Keys waiting in the queue. The queue named judge holds objects to evaluate, "+
		"the queue named delete holds objects that are due, and the queue named archive holds workloads to archive.", "name")
	w.adds = m.counter("workqueue_adds_total", "Keys added to the queue.", "name")
	w.retries = m.counter("workqueue_retries_total", "Keys requeued for a retry.", "name")
	w.waiting = m.histogram("workqueue_queue_duration_seconds", "Time that a key waited in the queue.", waits, "name")
	w.working = m.histogram("workqueue_work_duration_seconds",
		"Time taken to process a key, including any wait for the rate limit and the budget.", waits, "name")
	w.unfinished = m.gauge("workqueue_unfinished_work_seconds",
		"Total time spent so far on the keys that are being processed.", "name")
	w.longest = m.gauge("workqueue_longest_running_processor_seconds",
		"Time spent so far on the key that has been in processing the longest.", "name")
	m.requests = m.counter("rest_client_requests_total", "Requests to the API server.", "code", "method", "host")
	m.latency = m.histogram("rest_client_request_duration_seconds", "Latency of requests to the API server.",
		[]float64{.005, .025, .1, .25, .5, 1, 2, 4, 8, 15, 30, 60}, "verb", "host")
}

// ObserveClients reports the requests of every client-go client in the process.
// Only the first call in a process has an effect, because client-go ignores later registrations.
func (m *Metrics) ObserveClients() {
	clientmetrics.Register(clientmetrics.RegisterOpts{RequestResult: requestMetrics{m}, RequestLatency: requestMetrics{m}})
}

type requestMetrics struct{ m *Metrics }

func (r requestMetrics) Increment(_ context.Context, code, method, host string) {
	r.m.requests.WithLabelValues(code, method, host).Inc()
}

func (r requestMetrics) Observe(_ context.Context, verb string, u url.URL, latency time.Duration) {
	r.m.latency.WithLabelValues(verb, u.Host).Observe(latency.Seconds())
}

// Workqueue returns the provider of the workqueue_* metrics.
func (m *Metrics) Workqueue() workqueue.MetricsProvider { return m.workqueue }

type workqueueMetrics struct {
	depth, unfinished, longest *prometheus.GaugeVec
	adds, retries              *prometheus.CounterVec
	waiting, working           *prometheus.HistogramVec
}

func (w workqueueMetrics) NewDepthMetric(name string) workqueue.GaugeMetric {
	return w.depth.WithLabelValues(name)
}

func (w workqueueMetrics) NewAddsMetric(name string) workqueue.CounterMetric {
	return w.adds.WithLabelValues(name)
}

func (w workqueueMetrics) NewLatencyMetric(name string) workqueue.HistogramMetric {
	return w.waiting.WithLabelValues(name)
}

func (w workqueueMetrics) NewWorkDurationMetric(name string) workqueue.HistogramMetric {
	return w.working.WithLabelValues(name)
}

func (w workqueueMetrics) NewUnfinishedWorkSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return w.unfinished.WithLabelValues(name)
}

func (w workqueueMetrics) NewLongestRunningProcessorSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return w.longest.WithLabelValues(name)
}

func (w workqueueMetrics) NewRetriesMetric(name string) workqueue.CounterMetric {
	return w.retries.WithLabelValues(name)
}
