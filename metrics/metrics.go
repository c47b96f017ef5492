// Package metrics holds gleaner's Prometheus collectors, and serves /metrics, /healthz and /readyz.
package metrics

import (
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"gleaner/store"
)

// Options holds what the metrics report of the flags.
type Options struct {
	Version string
	DryRun  bool
	// Rate and Budget are +Inf if unlimited.
	Rate   float64
	Budget float64
	Now    func() time.Time
	// Paused is nil if nothing can pause.
	Paused func() bool
}

// Metrics is safe for concurrent use.
type Metrics struct {
	registry *prometheus.Registry
	// described is every metric of gleaner's own and of its libraries' hooks, for the docs.
	described []description

	namespaces    *namespaces
	adoptions     *prometheus.CounterVec
	errors        *prometheus.CounterVec
	confirmErrors *prometheus.CounterVec
	lateness      *prometheus.HistogramVec
	watchUp       *prometheus.GaugeVec
	watchErrors   *prometheus.CounterVec
	workqueue     workqueueMetrics
	requests      *prometheus.CounterVec
	latency       *prometheus.HistogramVec

	leader, ready, storeUnusable atomic.Bool
	store                        atomic.Pointer[store.Store]
}

type description struct {
	name, kind, help string
	labels           []string
}

// New registers every collector.
func New(options Options) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	m.namespaces = newNamespaces(options.Now,
		m.gauge("gleaner_objects", "Objects in scope, by their present verdict.", "kind", "namespace", "action", "reason"),
		m.counter("gleaner_deletions_total", "Objects that gleaner deleted.", "kind", "namespace", "reason"))
	m.adoptions = m.counter("gleaner_adoptions_total", "Services that --adopt gave an owner.")
	m.adoptions.WithLabelValues()
	m.errors = m.counter("gleaner_deletion_errors_total", "DELETEs that failed, by HTTP status, or timeout or network if none came.", "kind", "code")
	m.confirmErrors = m.counter("gleaner_confirmation_errors_total", "Reads before a DELETE that failed, so that it was put off.", "kind", "code")
	m.lateness = m.histogram("gleaner_deletion_lateness_seconds", "Time from an object's deadline to its deletion.",
		[]float64{.01, .05, .1, .25, .5, 1, 2.5, 10, 30, 60, 300, 900, 3600, 21600, 86400}, "kind")

	m.gauge("gleaner_build_info", "Always 1.", "version", "goversion").WithLabelValues(options.Version, runtime.Version()).Set(1)
	m.reading("gleaner_leader", "1 if this process leads, or runs with no election.", func() float64 { return number(m.leader.Load()) })
	m.reading("gleaner_dry_run", "1 if this process deletes nothing.", func() float64 { return number(options.DryRun) })
	m.reading("gleaner_paused", "1 while the Lease is annotated gleaner/paused.", func() float64 { return number(options.Paused != nil && options.Paused()) })
	m.reading("gleaner_delete_rate_limit", "Deletes allowed a second; +Inf if unlimited.", func() float64 { return options.Rate })
	m.reading("gleaner_budget_limit", "Deletes allowed in any hour; +Inf if unlimited.", func() float64 { return options.Budget })
	m.registerStore()

	m.watchUp = m.gauge("gleaner_watch_up", "1 while every watch of the kind is open.", "kind")
	m.watchErrors = m.counter("gleaner_watch_errors_total", "Lists and watches that failed or stalled.", "kind")
	m.registerClientGo()
	return m
}

func (m *Metrics) register(collector prometheus.Collector, d description) {
	m.registry.MustRegister(collector)
	m.described = append(m.described, d)
}

func (m *Metrics) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	m.register(vec, description{name, "gauge", help, labels})
	return vec
}

func (m *Metrics) counter(name, help string, labels ...string) *prometheus.CounterVec {
	vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	m.register(vec, description{name, "counter", help, labels})
	return vec
}

func (m *Metrics) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	m.register(vec, description{name, "histogram", help, labels})
	return vec
}

func (m *Metrics) reading(name, help string, read func() float64) {
	m.register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read), description{name: name, kind: "gauge", help: help})
}

func (m *Metrics) total(name, help string, read func() float64) {
	m.register(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, read), description{name: name, kind: "counter", help: help})
}

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// SetLeader reports whether this process leads.
func (m *Metrics) SetLeader(leader bool) { m.leader.Store(leader) }

// SetReady sets the answer of /readyz.
func (m *Metrics) SetReady(ready bool) { m.ready.Store(ready) }

// Adopted counts an adoption.
func (m *Metrics) Adopted() { m.adoptions.WithLabelValues().Inc() }

// DeleteFailed counts a failed DELETE.
func (m *Metrics) DeleteFailed(kind, code string) { m.errors.WithLabelValues(kind, code).Inc() }

// ConfirmFailed counts a failed read before a DELETE.
func (m *Metrics) ConfirmFailed(kind, code string) { m.confirmErrors.WithLabelValues(kind, code).Inc() }

// SetWatchUp reports the state of a kind's watches.
func (m *Metrics) SetWatchUp(kind string, up bool) {
	m.watchUp.WithLabelValues(kind).Set(number(up))
	m.watchErrors.WithLabelValues(kind)
}

// WatchFailed counts a failed list or watch.
func (m *Metrics) WatchFailed(kind string) { m.watchErrors.WithLabelValues(kind).Inc() }

// Handler serves /metrics, /healthz and /readyz. The last two take no lock, so no backlog can slow them.
func (m *Metrics) Handler() http.Handler {
	scrape := promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		m.namespaces.prune()
		scrape.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !m.ready.Load() {
			http.Error(w, "not ready: the caches are not filled yet; the log says what gleaner is waiting for", http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte("ok\n"))
	})
	return mux
}
