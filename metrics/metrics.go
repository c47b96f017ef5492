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

// Options holds the settings that are exported as metrics.
type Options struct {
	Version string
	DryRun  bool
	// Rate and Budget are +Inf if unlimited.
	Rate, Budget float64
	Now          func() time.Time
	// State is called at each scrape. It may be nil.
	State func() State
}

// State is what the metrics read from the daemon, instead of being told of each change.
type State struct {
	// Skew is how far this machine's clock is ahead of the API server's.
	Skew                                       time.Duration
	Paused, StoreFailing                       bool
	StoreBytes                                 int64
	StoreWriteErrors, StoreResets, BudgetSpent int
	// RecentDeletions is known only if StoreOpen is set.
	StoreOpen       bool
	RecentDeletions store.Removed
}

// Metrics is safe for concurrent use.
type Metrics struct {
	registry  *prometheus.Registry
	described []Description

	namespaces      *namespaces
	ruleObjects     *prometheus.GaugeVec
	ruleDeletions   *prometheus.CounterVec
	adoptions       *prometheus.CounterVec
	errors          *prometheus.CounterVec
	liveCheckErrors *prometheus.CounterVec
	lateness        *prometheus.HistogramVec
	watchUp         *prometheus.GaugeVec
	watchErrors     *prometheus.CounterVec
	unwatched       *prometheus.GaugeVec
	parked          *prometheus.GaugeVec
	denied          *prometheus.GaugeVec
	removed         removedMetrics
	archive         archiveMetrics
	hold            holdMetrics
	workqueue       workqueueMetrics
	requests        *prometheus.CounterVec
	latency         *prometheus.HistogramVec

	leader, ready atomic.Bool
}

// Description is what the reference says about one metric. Type is counter, gauge or histogram.
type Description struct {
	Name, Type, Help string
	Labels           []string
}

// Descriptions lists every metric but those of the Go runtime and the process, in the order of the reference.
func Descriptions() []Description { return New(Options{Now: time.Now}).described }

// New registers every collector.
func New(options Options) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	state := options.State
	if state == nil {
		state = func() State { return State{} }
	}

	m.namespaces = &namespaces{now: options.Now, byName: map[string]*namespace{}}
	m.namespaces.objects = m.gauge("gleaner_objects",
		"Objects in scope, by the action and reason of their current verdict.", "kind", "namespace", "action", "reason")
	m.namespaces.deletions = m.counter("gleaner_deletions_total",
		"Objects that gleaner deleted.", "kind", "namespace", "reason")
	m.registerRecentDeletions(state)
	m.registerRemoved()
	m.ruleObjects = m.gauge("gleaner_rule_objects",
		"Objects that follow a rule of the config file, by the action of their current verdict.", "rule", "action")
	m.ruleDeletions = m.counter("gleaner_rule_deletions_total",
		"Objects that gleaner deleted under a rule of the config file.", "rule")
	m.adoptions = m.counter("gleaner_adoptions_total", "Services to which --adopt added an owner reference.")
	m.adoptions.WithLabelValues()
	m.errors = m.counter("gleaner_deletion_errors_total", "DELETE requests that failed. "+
		"The code is the HTTP status, or timeout or network if there was no response.", "kind", "code")
	m.liveCheckErrors = m.counter("gleaner_confirmation_errors_total", "Live checks before a DELETE that failed "+
		"because the API server could not be read. The DELETE is retried later.", "kind", "code")
	m.lateness = m.histogram("gleaner_deletion_lateness_seconds", "Time from an object's deadline to its deletion.",
		[]float64{.01, .05, .1, .25, .5, 1, 2.5, 10, 30, 60, 300, 900, 3600, 21600, 86400}, "kind")

	m.gauge("gleaner_build_info", "Always 1. The labels give the versions of gleaner and Go.", "version", "goversion").
		WithLabelValues(options.Version, runtime.Version()).Set(1)
	m.gaugeFunc("gleaner_leader", "1 if this process is the leader, or runs without leader election.",
		func() float64 { return boolToFloat(m.leader.Load()) })
	m.gaugeFunc("gleaner_dry_run", "1 if this process runs with --dry-run, and so deletes nothing.",
		func() float64 { return boolToFloat(options.DryRun) })
	m.gaugeFunc("gleaner_paused", "1 while the Lease is annotated gleaner/paused.",
		func() float64 { return boolToFloat(state().Paused) })
	m.gaugeFunc("gleaner_delete_rate_limit", "Deletes allowed per second; +Inf if unlimited.",
		func() float64 { return options.Rate })
	m.gaugeFunc("gleaner_budget_limit", "Deletes allowed in any hour; +Inf if unlimited.",
		func() float64 { return options.Budget })
	m.gaugeFunc("gleaner_budget_spent", "Deletes that currently count against the hourly budget.",
		func() float64 { return float64(state().BudgetSpent) })
	m.gaugeFunc("gleaner_store_failing", "1 while the store cannot be opened or written. "+
		"Nothing is deleted during that time.", func() float64 { return boolToFloat(state().StoreFailing) })
	m.gaugeFunc("gleaner_store_size_bytes", "Size of the used part of the store file.",
		func() float64 { return float64(state().StoreBytes) })
	m.counterFunc("gleaner_store_write_errors_total", "Writes to the store that failed.",
		func() float64 { return float64(state().StoreWriteErrors) })
	m.counterFunc("gleaner_store_resets_total", "Damaged store files that were moved aside.",
		func() float64 { return float64(state().StoreResets) })

	m.watchUp = m.gauge("gleaner_watch_up", "1 while every watch of the kind is open. "+
		"It is 0 if the kind's CRD is installed but does not serve gleaner's version.", "kind")
	m.watchErrors = m.counter("gleaner_watch_errors_total", "Lists and watches that failed or stalled.", "kind")
	m.unwatched = m.gauge("gleaner_namespace_unwatched", "1 while the kind cannot be listed or watched "+
		"in one of the namespaces of --namespace. Otherwise there is no series.", "kind", "namespace")
	m.denied = m.gauge("gleaner_permission_missing", "1 while gleaner may not list or watch a resource that it needs. "+
		"The namespace is empty for all. Otherwise there is no series.", "resource", "namespace")
	m.gaugeFunc("gleaner_clock_skew_seconds", "How far the clock of gleaner's machine is ahead of the API server's. "+
		"gleaner goes by the API server's.", func() float64 { return state().Skew.Round(time.Second).Seconds() })
	m.parked = m.gauge("gleaner_namespace_parked", "1 while deletions in the namespace keep failing, "+
		"and are therefore tried only slowly. Otherwise there is no series.", "namespace")
	m.registerHold()
	m.registerArchive()
	m.registerClientGo()
	return m
}

func (m *Metrics) register(collector prometheus.Collector, d Description) {
	m.registry.MustRegister(collector)
	m.described = append(m.described, d)
}

func (m *Metrics) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	m.register(vec, Description{name, "gauge", help, labels})
	return vec
}

func (m *Metrics) counter(name, help string, labels ...string) *prometheus.CounterVec {
	vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	m.register(vec, Description{name, "counter", help, labels})
	return vec
}

func (m *Metrics) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	m.register(vec, Description{name, "histogram", help, labels})
	return vec
}

func (m *Metrics) gaugeFunc(name, help string, read func() float64) {
	collector := prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
	m.register(collector, Description{name, "gauge", help, nil})
}

func (m *Metrics) counterFunc(name, help string, read func() float64) {
	collector := prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, read)
	m.register(collector, Description{name, "counter", help, nil})
}

func boolToFloat(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// SetLeader records whether this process is the leader.
func (m *Metrics) SetLeader(leader bool) { m.leader.Store(leader) }

// SetReady sets whether /readyz succeeds.
func (m *Metrics) SetReady(ready bool) { m.ready.Store(ready) }

// CountRuleObjects adds delta to the number of a rule's objects with the given action.
// It ignores the empty name, which is no rule.
func (m *Metrics) CountRuleObjects(rule, action string, delta int) {
	if rule != "" {
		m.ruleObjects.WithLabelValues(rule, action).Add(float64(delta))
		// PromQL's increase() misses the first increment of a counter that it never saw at zero.
		m.ruleDeletions.WithLabelValues(rule)
	}
}

// DeletedByRule counts a deletion under a rule. It ignores the empty name.
func (m *Metrics) DeletedByRule(rule string) {
	if rule != "" {
		m.ruleDeletions.WithLabelValues(rule).Inc()
	}
}

// Adopted counts a Service that was given an owner reference.
func (m *Metrics) Adopted() { m.adoptions.WithLabelValues().Inc() }

// DeleteFailed counts a failed DELETE.
func (m *Metrics) DeleteFailed(kind, code string) { m.errors.WithLabelValues(kind, code).Inc() }

// ConfirmFailed counts a live check before a DELETE that could not read from the API server.
func (m *Metrics) ConfirmFailed(kind, code string) {
	m.liveCheckErrors.WithLabelValues(kind, code).Inc()
}

// SetWatchUp records whether all watches of a kind are open. It also creates the kind's error counter at zero.
func (m *Metrics) SetWatchUp(kind string, up bool) {
	m.watchUp.WithLabelValues(kind).Set(boolToFloat(up))
	m.watchErrors.WithLabelValues(kind)
}

// WatchFailed counts a failed list or watch.
func (m *Metrics) WatchFailed(kind string) { m.watchErrors.WithLabelValues(kind).Inc() }

// SetNamespaceUnwatched records whether a kind cannot be watched in one namespace.
// It ignores an empty namespace, which stands for all.
func (m *Metrics) SetNamespaceUnwatched(kind, namespace string, unwatched bool) {
	setOrDelete(m.unwatched, unwatched && namespace != "", kind, namespace)
}

// SetPermissionMissing records whether gleaner may not list or watch a resource.
func (m *Metrics) SetPermissionMissing(resource, namespace string, missing bool) {
	setOrDelete(m.denied, missing, resource, namespace)
}

// SetNamespaceParked records whether deletions in a namespace are slowed down because they keep failing.
func (m *Metrics) SetNamespaceParked(namespace string, parked bool) {
	setOrDelete(m.parked, parked, namespace)
}

func setOrDelete(vec *prometheus.GaugeVec, set bool, labels ...string) {
	if set {
		vec.WithLabelValues(labels...).Set(1)
	} else {
		vec.DeleteLabelValues(labels...)
	}
}

// Handler serves /metrics, /healthz and /readyz. The two probes take no lock, so a backlog cannot slow them down.
func (m *Metrics) Handler() http.Handler {
	// Each scrape holds a copy of every series until the scraper has read the reply.
	const maxScrapes = 4
	scrape := promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		m.namespaces.prune()
		scrape.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !m.ready.Load() {
			const message = "not ready: the caches are not synced yet; the log says what gleaner is waiting for"
			http.Error(w, message, http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte("ok\n"))
	})
	return mux
}
