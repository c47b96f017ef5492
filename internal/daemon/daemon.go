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

	"gleaner/informer"
	"gleaner/internal/admin"
	"gleaner/internal/archive"
	"gleaner/internal/archive/audit"
	"gleaner/internal/cluster"
	"gleaner/internal/cluster/clock"
	"gleaner/internal/config"
	"gleaner/internal/controller"
	"gleaner/internal/controller/archiver"
	"gleaner/internal/controller/deleter"
	"gleaner/internal/controller/events"
	"gleaner/internal/controller/once"
	"gleaner/internal/controller/stage"
	"gleaner/internal/daemon/election"
	"gleaner/internal/daemon/hold"
	"gleaner/internal/daemon/storefile"
	"gleaner/internal/kinds"
	"gleaner/internal/report"
	"gleaner/metrics"
	"gleaner/store"
)

// Process is what the daemon needs beside its configuration.
type Process struct {
	Version    string
	Connection *config.Connection
	Log        *slog.Logger
	// ShowProgress is called only with --once.
	ShowProgress func(report.Drain)
}

type daemon struct {
	config  config.Compiled
	process Process
	log     *slog.Logger
	client  *cluster.Client
	metrics *metrics.Metrics
	// archive and election are nil if there is none.
	archive    *archive.Archive
	election   *election.Election
	controller atomic.Pointer[controller.Controller]
	continuity *continuity
	hold       *hold.Hold
	// allEvaluated is set, during a hold, once every object has a verdict under this policy.
	allEvaluated atomic.Bool
	drained      *report.Drain
	// store is nil until it has been opened. storeUnusable is set if that has failed.
	store         atomic.Pointer[store.Store]
	storeUnusable atomic.Bool
	// identity is set once the leader has its store. trail is nil unless it writes one.
	identity storefile.Cluster
	trail    atomic.Pointer[audit.Trail]
}

// Run returns no error once ctx or the drain has ended, and gleaner has stopped cleanly.
// The status is nil unless a drain was begun.
func Run(ctx context.Context, c *config.Compiled, process Process) (*report.Drain, error) {
	tuneGC(process.Log)
	d := &daemon{config: *c, process: process, log: process.Log}
	err := d.connect()
	if err == nil {
		err = d.run(ctx)
	}
	return d.drained, err
}

// connect sends no request yet.
func (d *daemon) connect() error {
	rest, client, err := d.process.Connection.Connect(d.config.Reader)
	if err != nil {
		return err
	}
	d.client = client
	d.hold = d.newHold()
	r := &d.config.Run
	own, err := d.process.Connection.Namespace()
	if r.LeaderElect {
		r.LeaseNamespace = cmp.Or(r.LeaseNamespace, own)
	}
	d.config.Policy.OwnNamespaces = []string{own, r.LeaseNamespace} // guard: own-namespace
	if err != nil || !r.LeaderElect {
		return err
	}
	d.election, err = election.New(rest, election.Config{
		Namespace: r.LeaseNamespace, Name: r.LeaseName, Release: election.NewRelease(d.config.Policy.Scope, r.DryRun),
		LeaseDuration: r.LeaseDuration, RenewDeadline: r.RenewDeadline, RetryPeriod: r.RetryPeriod, Hold: d.hold,
	}, election.Disk{Failing: func() bool { return d.storeStats().Failing }, Works: d.diskWorks}, d.log)
	return err
}

func (d *daemon) run(ctx context.Context) (err error) {
	if d.config.Archive.IsSet() {
		if d.archive, err = archive.Open(ctx, d.config.Archive); err != nil {
			return err
		}
	}
	d.metrics = metrics.New(metrics.Options{
		Version: d.process.Version, DryRun: d.config.Run.DryRun, Rate: d.config.DeleteRate, Budget: d.config.DeleteBudget,
		Now: time.Now, State: d.state,
	})
	d.metrics.ObserveClients()
	// Health is served before anything that can be slow.
	stopServing, err := d.serveMetrics(ctx)
	if err != nil {
		return err
	}
	defer stopServing()
	d.log.Info("starting", "version", d.process.Version, "server", d.client.Host, "dryRun", d.config.Run.DryRun,
		"kinds", d.config.Policy.Kinds.Names(), "store", d.config.Run.Store)

	if d.election == nil {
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
	if stop, err := admin.AnnounceStandby(ctx, cmp.Or(d.likelyStoreFile(ctx), d.config.Run.Store)); err == nil {
		endAnnouncement = sync.OnceFunc(stop)
	}
	defer endAnnouncement()
	standingBy, cancel := context.WithCancel(ctx)
	var delivering sync.WaitGroup
	delivering.Go(func() { d.deliverAsStandby(standingBy) }) // guard: standby-delivers
	endDelivery := func() {
		cancel()
		delivering.Wait()
	}
	defer endDelivery()
	return d.election.Run(ctx, func(ctx context.Context) error {
		endDelivery()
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
	running, finishTrail, err := d.beginRun(ctx, db)
	if err != nil {
		return err
	}
	err = d.runController(running, db)
	auditErr := finishTrail()
	if err := db.Flush(); err != nil {
		d.log.Error("cannot write the store before stopping; the grace periods that it lacks will restart", "error", err)
	}
	if err != nil {
		return errors.Join(err, auditErr)
	}
	if auditErr != nil && d.config.Run.Once {
		return auditErr
	} else if auditErr != nil {
		d.log.Warn(auditErr.Error())
	}
	d.log.Info("stopped")
	return nil
}

// runController returns when ctx ends or, with --once, when the drain is over.
func (d *daemon) runController(ctx context.Context, db *store.Store) error {
	pollNamespaces := rolesSuffice(d.config.Policy) && !d.mayWatchNamespaces(ctx)
	limits := deleter.Limits{DryRun: d.config.Run.DryRun, Workers: d.config.Run.Workers, Rate: d.config.DeleteRate,
		Budget: d.config.DeleteBudget}
	env := &stage.Env{
		Policy: d.config.Policy, Store: db, Metrics: d.metrics, Log: d.log,
		Clock: clock.Real{}, ClusterClock: d.client.Clock, Listener: stage.NoListener{},
	}
	c, err := controller.New(env, controller.Config{
		Cluster: d.client, Daemon: d, Limits: limits, Events: events.Level(d.config.Run.Events),
		PollNamespaces: pollNamespaces, Reports: d.reportsConfig(),
		Archiving: archiver.Config{Archive: d.archive, MaxLog: d.config.Run.ArchiveMaxLog, Early: !d.config.Run.Once},
	})
	if err != nil {
		return err
	}
	run := c.Run
	if d.config.Run.Once {
		drain := once.New(env, c, limits)
		run = func(ctx context.Context) { d.drained = new(drain.Run(ctx, d.process.ShowProgress)) }
	}
	d.controller.Store(c)

	features := d.config.Policy.Features()
	watched := features.Watched().Where(func(k *kinds.Kind) bool { return k != kinds.Namespace || !pollNamespaces })
	informers := informer.New(informer.Options{
		Client: d.client, Kinds: watched, Guards: features.WatchedOnlyAsGuards(), Namespaces: d.config.Policy.Namespaces,
		Metrics: d.metrics, Log: d.log,
	}, c.Tracker)
	d.continuity = &continuity{client: d.client, informers: informers, tracker: c.Tracker, log: d.log}
	d.continuity.check()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := informers.Start(ctx); err != nil {
		return err
	}
	go wait.Until(d.continuity.check, pulse, ctx.Done())
	go d.warnOfOverlaps(ctx)
	var beside sync.WaitGroup
	beside.Go(func() { d.followHold(ctx, db) })
	if c.Reporter != nil && !d.config.Run.Once {
		beside.Go(func() { c.Reporter.Run(ctx, c.AllEvaluated) })
	}
	run(ctx)
	if c.Reporter != nil && d.config.Run.Once && ctx.Err() == nil {
		c.Reporter.RunOnce(ctx)
	}
	stop()
	beside.Wait()
	return nil
}

// MayDelete implements deleter.Daemon.
func (d *daemon) MayDelete() bool {
	if d.hasTrail() && d.storeStats().OutboxFull { // guard: outbox-limit
		return false
	}
	if !d.hold.AllowsDeleting() { // guard: change-hold
		return false
	}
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
