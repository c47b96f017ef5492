package daemon

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"gleaner/internal/admin"
	"gleaner/store"
)

// serveAdmin starts at once, so that the history can be read while the API server is unreachable.
func (d *daemon) serveAdmin(ctx context.Context, db *store.Store, file string) (stop func()) {
	server, stops := &admin.Server{Store: db, Known: d.Known, Daemon: d, Archive: d.archive}, []func(){}
	if stop, err := server.Serve(ctx, file); err != nil {
		d.Log.Warn("cannot open the socket beside the store, so explain, pending, history and restore cannot query this daemon", "error", err)
	} else {
		stops = append(stops, stop)
	}
	if d.ReleasePort != 0 {
		if stop, err := server.ServeOnLoopback(ctx, d.ReleasePort); err != nil {
			d.Log.Warn("cannot listen on --release-port, so no command can query this daemon with --release", "error", err)
		} else {
			stops = append(stops, stop)
		}
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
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
