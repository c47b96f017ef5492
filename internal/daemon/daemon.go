// Package daemon starts and stops the parts of gleaner run in the right order.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"gleaner/informer"
	"gleaner/internal/admin"
	"gleaner/internal/archive"
	"gleaner/internal/archive/sink"
	"gleaner/internal/cluster"
	"gleaner/internal/cluster/clock"
	"gleaner/internal/controller"
	"gleaner/internal/controller/archiver"
	"gleaner/internal/controller/deleter"
	"gleaner/internal/controller/events"
	"gleaner/internal/controller/once"
	"gleaner/internal/controller/stage"
	"gleaner/internal/daemon/election"
	"gleaner/internal/kinds"
	"gleaner/internal/policy"
	"gleaner/internal/report"
	"gleaner/metrics"
	"gleaner/store"
)

// Config holds the flags of gleaner run, after they have been checked.
type Config struct {
	Version string
	REST    *rest.Config
	Client  *cluster.Client
	Policy  *policy.Policy
	Log     *slog.Logger

	DryRun           bool
	Workers          int
	Rate, Budget     float64
	StorePath        string
	HistoryRetention time.Duration
	// Archive is zero if there is none, and ArchiveMaxLog is in bytes.
	Archive       sink.URL
	ArchiveMaxLog int64
	// Known is every kind that --kinds takes.
	Known  kinds.Set
	Events events.Level
	// EventsChosen has no effect.
	EventsChosen bool
	// Once, if it is set, makes this run a drain that ends by itself. It is called with the drain's progress.
	Once func(report.Drain)
	// Listen is empty to serve nothing.
	Listen string
	// ReleasePort is the port on the loopback for --release. It is 0 to open none.
	ReleasePort int
	// Election is nil to run without one.
	Election *election.Config
}

type daemon struct {
	Config
	metrics *metrics.Metrics
	// archive and election are nil if there is none.
	archive    *archive.Archive
	election   *election.Election
	controller atomic.Pointer[controller.Controller]
	continuity *continuity
	drained    *report.Drain
	// store is nil until it has been opened. storeUnusable is set if that has failed.
	store         atomic.Pointer[store.Store]
	storeUnusable atomic.Bool
}

// Run returns no error once ctx or the drain has ended, and gleaner has stopped cleanly.
// The status is nil unless a drain was begun.
func Run(ctx context.Context, config Config) (*report.Drain, error) {
	d := &daemon{Config: config}
	err := d.run(ctx)
	return d.drained, err
}

func (d *daemon) run(ctx context.Context) (err error) {
	if d.Archive.IsSet() {
		if d.archive, err = archive.Open(ctx, d.Archive); err != nil {
			return err
		}
	}
	if d.Election != nil {
		d.Election.Release = election.NewRelease(d.Policy.Scope, d.DryRun)
		disk := election.Disk{Failing: func() bool { return d.storeStats().Failing }, Works: d.diskWorks}
		if d.election, err = election.New(d.REST, *d.Election, disk, d.Log); err != nil {
			return err
		}
	}
	d.metrics = metrics.New(metrics.Options{
		Version: d.Version, DryRun: d.DryRun, Rate: d.Rate, Budget: d.Budget, Now: time.Now, State: d.state,
	})
	d.metrics.ObserveClients()
	// Health is served before anything that can be slow.
	stopServing, err := d.serveMetrics(ctx)
	if err != nil {
		return err
	}
	defer stopServing()
	d.Log.Info("starting", "version", d.Version, "server", d.Client.Host, "dryRun", d.DryRun,
		"kinds", d.Policy.Kinds.Names(), "store", d.StorePath)

	if d.Election == nil {
		d.warnOfPausedReleases(ctx)
		err = d.lead(ctx)
	} else {
		err = d.standBy(ctx)
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

// standBy waits as a standby until it can lead.
func (d *daemon) standBy(ctx context.Context) error {
	if err := d.checkPermissions(ctx); err != nil {
		return err
	}
	// A standby must be ready.
	// Otherwise a rolling update would wait for the new Pod, and the new Pod for the old one's Lease.
	d.metrics.SetReady(true)
	// The socket is only a courtesy to the commands, so gleaner stands by without it if it cannot be opened.
	endAnnouncement := func() {}
	if stop, err := admin.AnnounceStandby(ctx, cmp.Or(d.likelyStoreFile(ctx), d.StorePath)); err == nil {
		endAnnouncement = sync.OnceFunc(stop)
	}
	defer endAnnouncement()
	return d.election.Run(ctx, func(ctx context.Context) error {
		endAnnouncement()
		return d.lead(ctx)
	})
}

// lead holds the store and deletes until ctx ends.
func (d *daemon) lead(ctx context.Context) (err error) {
	d.metrics.SetReady(false)
	d.metrics.SetLeader(true)
	defer d.metrics.SetLeader(false)

	db, closeStore, err := d.openStoreOfCluster(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, closeStore()) }()
	if err := d.runController(ctx, db); err != nil {
		return err
	}
	auditErr := d.controller.Load().FinishAudit(ctx)
	if err := db.Flush(); err != nil {
		d.Log.Error("cannot write the store before stopping; the grace periods that it lacks will restart", "error", err)
	}
	if auditErr != nil && d.Once != nil {
		return auditErr
	} else if auditErr != nil {
		d.Log.Warn(auditErr.Error())
	}
	d.Log.Info("stopped")
	return nil
}

// runController returns when ctx ends or, with --once, when the drain is over.
func (d *daemon) runController(ctx context.Context, db *store.Store) error {
	pollNamespaces := d.rolesSuffice() && !d.mayWatchNamespaces(ctx)
	limits := deleter.Limits{DryRun: d.DryRun, Workers: d.Workers, Rate: d.Rate, Budget: d.Budget}
	env := &stage.Env{
		Policy: d.Policy, Store: db, Metrics: d.metrics, Log: d.Log,
		Clock: clock.Real{}, ClusterClock: d.Client.Clock, Listener: stage.NoListener{},
	}
	c, err := controller.New(env, controller.Config{
		Cluster: d.Client, Daemon: d, Limits: limits, Events: d.Events, PollNamespaces: pollNamespaces,
		Archiving: archiver.Config{Archive: d.archive, MaxLog: d.ArchiveMaxLog},
	})
	if err != nil {
		return err
	}
	run := c.Run
	if d.Once != nil {
		drain := once.New(env, c, limits)
		run = func(ctx context.Context) { d.drained = new(drain.Run(ctx, d.Once)) }
	}
	d.controller.Store(c)

	features := d.Policy.Features()
	watched := features.Watched().Where(func(k *kinds.Kind) bool { return k != kinds.Namespace || !pollNamespaces })
	informers := informer.New(informer.Options{
		Client: d.Client, Kinds: watched, Guards: features.WatchedOnlyAsGuards(), Namespaces: d.Policy.Namespaces,
		Metrics: d.metrics, Log: d.Log,
	}, c.Tracker)
	d.continuity = &continuity{client: d.Client, informers: informers, tracker: c.Tracker, log: d.Log}
	d.continuity.check()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := informers.Start(ctx); err != nil {
		return err
	}
	go wait.Until(d.continuity.check, pulse, ctx.Done())
	go d.warnOfOverlaps(ctx)
	run(ctx)
	return nil
}

// MayDelete implements deleter.Daemon.
func (d *daemon) MayDelete() bool {
	return d.election == nil || (d.election.Held() && !d.election.Paused())
}

func (d *daemon) isPaused() bool { return d.election != nil && d.election.Paused() }

// retry calls try until it returns no delay, or an error, or until ctx ends.
func retry(ctx context.Context, try func() (delay time.Duration, err error)) error {
	for {
		delay, err := try()
		if delay == 0 || err != nil {
			return err
		}
		if err := (clock.Real{}).Sleep(ctx, delay); err != nil {
			return err
		}
	}
}
