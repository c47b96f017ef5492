package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"gleaner/internal/admin"
	"gleaner/internal/object"
	"gleaner/internal/plan"
	"gleaner/internal/policy"
	"gleaner/internal/report"
	"gleaner/store"
)

// serveAdmin opens the socket beside the store at once, so that the history can be read while the API server is unreachable.
func (d *daemon) serveAdmin(ctx context.Context, db *store.Store, file string) (stop func()) {
	stop, err := (&admin.Server{Store: db, Known: d.Known, Explain: d.explain, Ready: d.ready}).Serve(ctx, file)
	if err != nil {
		d.Log.Warn("cannot open the socket beside the store, so explain, pending, history and restore cannot query this daemon", "error", err)
		return func() {}
	}
	return stop
}

func (d *daemon) ready() bool {
	c := d.controller.Load()
	return c != nil && c.Tracker.Ready()
}

func (d *daemon) explain(ctx context.Context, key object.Key) (report.Explanation, error) {
	c := d.controller.Load()
	if c == nil {
		return report.Explanation{State: report.Unknown, Note: "the daemon has not reached the API server yet"}, nil
	}
	assessment, synced := c.Tracker.Assess(key)
	if !synced {
		return report.Explanation{}, errors.New("the daemon's caches have not synced yet; try again, or see its log")
	}
	explanation, err := plan.Explain(ctx, d.Client, d.Rules, key, assessment, d.Log)
	if assessment.Verdict.Pending() {
		if obstacle := c.Deleter.Obstacle(assessment.Object.Key); obstacle != "" {
			explanation.Facts = append(explanation.Facts, policy.Fact{Name: "Held up", Value: obstacle})
		}
	}
	return explanation, err
}

func (d *daemon) serveMetrics(ctx context.Context) (stop func(), err error) {
	if d.Listen == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", d.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics and health: %w; choose another address with --listen", err)
	}
	// Ten seconds is Prometheus's default for a scrape. A client that takes longer to send or to read is cut off.
	const timeout = 10 * time.Second
	server := &http.Server{Handler: d.metrics.Handler(), ReadTimeout: timeout, WriteTimeout: timeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}
	go func() { _ = server.Serve(listener) }()
	d.Log.Info("serving /metrics, /healthz and /readyz", "address", listener.Addr().String())
	return func() { _ = server.Close() }, nil
}
