// Package daemon starts and stops the parts of gleaner run in the right order.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"gleaner/informer"
	"gleaner/internal/cluster"
	"gleaner/internal/controller"
	"gleaner/internal/election"
	"gleaner/internal/kinds"
	"gleaner/internal/policy"
	"gleaner/internal/report"
	"gleaner/metrics"
)

// Config is the flags of gleaner run, checked.
type Config struct {
	Version string
	REST    *rest.Config
	Client  *cluster.Client
	Rules   *policy.Rules
	Log     *slog.Logger

	DryRun           bool
	Workers          int
	Rate, Budget     float64
	StorePath        string
	HistoryRetention time.Duration
	// Known is every kind that --kinds takes.
	Known  kinds.Set
	Events controller.Events
	// EventsChosen is whether --events was given. Only then is the right to write them a must.
	EventsChosen bool
	// Once, if set, makes this a drain that ends by itself, and is called with its progress.
	Once func(report.Drain)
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
	// readNamespaces is set if Namespaces may be read but not watched.
	readNamespaces bool
	controller     atomic.Pointer[controller.Controller]
	drained        *report.Drain
}

// Run returns no error once ctx or the drain has ended, and gleaner has stopped cleanly. The tally is nil but for a drain that began.
func Run(ctx context.Context, config Config) (*report.Drain, error) {
	d := &daemon{Config: config}
	err := d.run(ctx)
	return d.drained, err
}

func (d *daemon) run(ctx context.Context) (err error) {
	options := metrics.Options{Version: d.Version, DryRun: d.DryRun, Rate: d.Rate, Budget: d.Budget, Now: time.Now}
	if d.Election != nil {
		if d.election, err = election.New(d.REST, *d.Election, d.Log); err != nil {
			return err
		}
		options.Paused = d.election.Paused
	}
	d.metrics = metrics.New(options)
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

// stand waits as a standby until it can lead.
func (d *daemon) stand(ctx context.Context) error {
	if err := d.checkRights(ctx); err != nil {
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
	defer d.answer(ctx, db)()
	// With no election the store comes first, so that a locked one is reported even while the API server is away.
	if d.election == nil {
		if err := d.checkRights(ctx); err != nil {
			return err
		}
	}
	d.readNamespaces = d.rolesSuffice() && !d.mayWatchNamespaces(ctx)
	c, err := controller.New(controller.Config{
		Rules: d.Rules, DryRun: d.DryRun, Workers: d.Workers, Rate: d.Rate, Budget: d.Budget, MayDelete: d.mayDelete,
		Events: d.Events, ReadNamespaces: d.readNamespaces, Once: d.Once != nil,
		Cluster: d.Client, Store: db, Metrics: d.metrics, Log: d.Log, Clock: controller.WallClock{},
	})
	if err != nil {
		return err
	}
	d.controller.Store(c)
	watched := informer.Options{Client: d.Client, Kinds: d.Rules.Cached(), Namespaces: d.Rules.Namespaces, Metrics: d.metrics, Log: d.Log}
	if d.readNamespaces {
		watched.Kinds = watched.Kinds.Where(func(k *kinds.Kind) bool { return k != kinds.Namespace })
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := informer.Start(ctx, watched, c); err != nil {
		return err
	}
	if d.Once == nil {
		c.Run(ctx)
	} else {
		d.drained = new(c.Drain(ctx, d.Once))
	}
	if err := db.Flush(); err != nil {
		d.Log.Error("cannot write the store before stopping; the clocks that it lacks restart", "error", err)
	}
	d.Log.Info("stopped")
	return nil
}

func (d *daemon) mayDelete() bool {
	return d.election == nil || (d.election.Held() && !d.election.Paused())
}
