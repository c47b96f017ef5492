// Package daemon starts and stops the parts of gleaner run in the right order.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"k8s.io/client-go/rest"

	"gleaner/informer"
	"gleaner/internal/cluster"
	"gleaner/internal/controller"
	"gleaner/internal/election"
	"gleaner/internal/policy"
	"gleaner/metrics"
)

// Config is the flags of gleaner run, checked.
type Config struct {
	Version string
	REST    *rest.Config
	Client  *cluster.Client
	Rules   *policy.Rules
	Log     *slog.Logger

	DryRun       bool
	Workers      int
	Rate, Budget float64
	StorePath    string
	// Listen is empty to serve nothing.
	Listen string
	// Election is nil to run without one.
	Election *election.Config
}

type daemon struct {
	Config
	metrics *metrics.Metrics
	// election is nil if there is none.
	election *election.Election
}

// Run returns nil once ctx has ended and gleaner has stopped cleanly.
func Run(ctx context.Context, config Config) error {
	d := &daemon{Config: config}
	d.metrics = metrics.New(metrics.Options{Version: d.Version, DryRun: d.DryRun, Rate: d.Rate, Budget: d.Budget, Now: time.Now})
	d.metrics.ObserveClients()
	// Health is served before anything that can be slow.
	stopServing, err := d.serve(ctx)
	if err != nil {
		return err
	}
	defer stopServing()
	d.Log.Info("starting", "version", d.Version, "server", d.Client.Host, "dryRun", d.DryRun, "kinds", d.Rules.Kinds.Names(), "store", d.StorePath)

	if d.Election == nil {
		err = d.lead(ctx)
	} else {
		err = d.stand(ctx)
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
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

// stand waits as a standby until it can lead.
func (d *daemon) stand(ctx context.Context) (err error) {
	if err := d.checkRights(ctx); err != nil {
		return err
	}
	if d.election, err = election.New(d.REST, *d.Election, d.Log); err != nil {
		return err
	}
	// A rolling update waits for the new Pod to be ready, and that Pod for the old one's Lease.
	d.metrics.SetReady(true)
	return d.election.Run(ctx, d.lead)
}

// lead holds the store and deletes until ctx ends.
func (d *daemon) lead(ctx context.Context) (err error) {
	d.metrics.SetReady(false)
	d.metrics.SetLeader(true)
	defer d.metrics.SetLeader(false)

	db, err := d.openStore(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	// With no election the store comes first, so that a locked one is reported even while the API server is away.
	if d.election == nil {
		if err := d.checkRights(ctx); err != nil {
			return err
		}
	}
	c, err := controller.New(controller.Config{
		Rules: d.Rules, DryRun: d.DryRun, Workers: d.Workers, Rate: d.Rate, Budget: d.Budget, MayDelete: d.mayDelete,
		Cluster: d.Client, Store: db, Metrics: d.metrics, Log: d.Log, Clock: controller.WallClock{},
	})
	if err != nil {
		return err
	}
	watched := informer.Options{Client: d.Client, Kinds: d.Rules.Cached(), Namespaces: d.Rules.Namespaces, Metrics: d.metrics, Log: d.Log}
	if err := informer.Start(ctx, watched, c); err != nil {
		return err
	}
	c.Run(ctx)
	if err := db.Flush(); err != nil {
		d.Log.Error("cannot write the store before stopping; the clocks that it lacks restart", "error", err)
	}
	d.Log.Info("stopped")
	return nil
}

func (d *daemon) mayDelete() bool { return d.election == nil || d.election.Held() }
