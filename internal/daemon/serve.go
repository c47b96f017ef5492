package daemon

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"gleaner/internal/ledger"
	"gleaner/internal/object"
	"gleaner/internal/report"
	"gleaner/store"
)

// answer opens the socket beside the store at once, so that the history can be read while the API server is away.
func (d *daemon) answer(ctx context.Context, db *store.Store) (stop func()) {
	explain := func(ctx context.Context, key object.Key) (report.Explanation, error) {
		if c := d.controller.Load(); c != nil {
			return c.Explain(ctx, key)
		}
		return report.Explanation{State: report.Unknown, Note: "the daemon has not reached the API server yet"}, nil
	}
	stop, err := (&ledger.Ledger{Store: db, Known: d.Known, Explain: explain}).Serve(ctx, d.StorePath)
	if err != nil {
		d.Log.Warn("cannot open the socket beside the store, so explain, pending, history and restore cannot ask this daemon", "error", err)
		return func() {}
	}
	return stop
}

func (d *daemon) serve(ctx context.Context) (stop func(), err error) {
	if d.Listen == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", d.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics and health: %w; choose another address with --listen", err)
	}
	server := &http.Server{Handler: d.metrics.Handler(), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	d.Log.Info("serving /metrics, /healthz and /readyz", "address", listener.Addr().String())
	return func() { _ = server.Close() }, nil
}
