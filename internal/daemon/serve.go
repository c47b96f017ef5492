package daemon

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"gleaner/internal/admin"
	"gleaner/metrics"
	"gleaner/store"
)

// serveAdmin starts at once, so that the history can be read while the API server is unreachable.
func (d *daemon) serveAdmin(ctx context.Context, db *store.Store, file string) (stop func()) {
	server := &admin.Server{Store: db, Known: d.config.Known, Daemon: d, Archive: d.archive}
	stopSocket, err := server.Serve(ctx, file)
	if err != nil {
		stopSocket = func() {}
		d.log.Warn("cannot open the socket beside the store, "+
			"so explain, pending, history and restore cannot query this daemon", "error", err)
	}
	if d.config.Run.ReleasePort == 0 {
		return stopSocket
	}
	stopPort, err := server.ServeOnLoopback(ctx, d.config.Run.ReleasePort)
	if err != nil {
		d.log.Warn("cannot listen on --release-port, so no command can query this daemon with --release", "error", err)
		return stopSocket
	}
	return func() {
		stopSocket()
		stopPort()
	}
}

// state is read at each scrape.
func (d *daemon) state() metrics.State {
	stats := d.storeStats()
	state := metrics.State{
		Skew: d.client.Clock.Skew(), Paused: d.isPaused(),
		StoreFailing: stats.Failing, StoreBytes: stats.Bytes, StoreWriteErrors: stats.WriteErrors, StoreResets: stats.Resets,
	}
	if db := d.store.Load(); db != nil {
		state.BudgetSpent = db.Spent()
		state.StoreOpen, state.RecentDeletions = true, db.RecentDeletions()
	}
	return state
}

func (d *daemon) serveMetrics(ctx context.Context) (stop func(), err error) {
	if d.config.Run.Listen == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", d.config.Run.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics and health: %w; choose another address with --listen", err)
	}
	// Ten seconds is Prometheus's default for a scrape. A client that takes longer to send or to read is cut off.
	const timeout = 10 * time.Second
	server := &http.Server{Handler: d.metrics.Handler(), MaxHeaderBytes: 64 << 10}
	server.ReadTimeout, server.WriteTimeout, server.IdleTimeout = timeout, timeout, 2*time.Minute
	go func() { _ = server.Serve(listener) }()
	d.log.Info("serving /metrics, /healthz and /readyz", "address", listener.Addr().String())
	return func() { _ = server.Close() }, nil
}
