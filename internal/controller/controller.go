// Package controller connects the parts that turn watch events into deletions, and runs their workers.
//
//	informer ─▶ tracker ─▶ keep or wait
//	               └─────▶ due ─▶ [archiver] ─▶ deleter ─▶ DELETE ─▶ history
//
// The tracker and the deleter each have a workqueue, so no wait for the rate limit, the budget or the API server holds up an evaluation.
package controller

import (
	"context"
	"log/slog"
	"sync"

	"gleaner/internal/archive/audit"
	"gleaner/internal/cluster/clock"
	"gleaner/internal/controller/archiver"
	"gleaner/internal/controller/completer"
	"gleaner/internal/controller/deleter"
	"gleaner/internal/controller/events"
	"gleaner/internal/controller/namespaces"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/object"
	"gleaner/internal/plan"
	"gleaner/internal/policy"
	"gleaner/internal/worker"
	"gleaner/metrics"
	"gleaner/store"
)

// Cluster is the API server, as package cluster provides it.
type Cluster interface {
	deleter.Cluster
	events.Emitter
}

// Config is what a Controller needs.
type Config struct {
	deleter.Limits
	Policy *policy.Policy
	Events events.Level
	// PollNamespaces has the controller read the Namespaces of Rules.Namespaces itself, because no informer may watch them.
	PollNamespaces bool

	// Archiving is nil without --archive, and in a dry run. It must have its Archive, MaxLog and Cluster, and New fills in the rest.
	Archiving *archiver.Config

	// CheckCaches is documented in deleter.Config.
	CheckCaches func(ctx context.Context) error

	Cluster Cluster
	Store   *store.Store
	Metrics *metrics.Metrics
	Log     *slog.Logger
	// Clock measures how long things take, and ClusterClock tells the API server's time.
	Clock, ClusterClock clock.Clock
}

// Controller is the connected parts. Its Tracker is the handler for the informers.
type Controller struct {
	Tracker   *tracker.Tracker
	Deleter   *deleter.Deleter
	Flusher   *Flusher
	Completer *completer.Completer
	// Archiver and trail are nil unless Config.Archiving is set.
	Archiver *archiver.Archiver
	trail    *audit.Trail
	// Pools are the workqueues of all the parts, with their workers.
	Pools []worker.Pool
}

// New loads what the store holds. Nothing is processed until Run is called.
func New(config Config) (c *Controller, err error) {
	c = &Controller{}
	c.Tracker, err = tracker.New(tracker.Config{Policy: config.Policy, Store: config.Store, Metrics: config.Metrics, Log: config.Log, Clock: config.ClusterClock})
	if err != nil {
		return nil, err
	}
	c.Flusher = &Flusher{store: config.Store, tracker: c.Tracker, log: config.Log, clock: config.Clock}
	if config.DryRun {
		config.Events = events.None
	}
	recorder := events.NewRecorder(events.Config{Level: config.Events, Tracker: c.Tracker, Cluster: config.Cluster, Log: config.Log, Clock: config.Clock})
	c.Completer = completer.New(completer.Config{Tracker: c.Tracker, Cluster: config.Cluster, Log: config.Log, Clock: config.Clock})
	c.Pools = []worker.Pool{c.Tracker.Pool(), recorder.Pool(), c.Completer.Pool()}

	deleting := deleter.Config{
		Limits: config.Limits, Features: config.Policy.Features(), Tracker: c.Tracker, EmitNotice: recorder.EmitNotice,
		Cluster: config.Cluster, Store: config.Store, Flush: c.Flusher.Flush, Metrics: config.Metrics, Log: config.Log,
		Clock: config.Clock, ClusterClock: config.ClusterClock, CheckCaches: config.CheckCaches,
		LogFollowers: plan.Walker{Policy: config.Policy, Read: c.Tracker.Read, Log: config.Log}.LogFollowers,
	}
	reading := namespaces.Config{Policy: config.Policy, Tracker: c.Tracker, Cluster: config.Cluster, Metrics: config.Metrics, Log: config.Log, Clock: config.Clock, ClusterClock: config.ClusterClock}
	if config.PollNamespaces {
		poller := namespaces.NewPoller(reading)
		deleting.CheckNamespace = poller.Refresh
		c.Pools = append(c.Pools, poller.Pool())
	} else {
		deleting.CheckNamespace = namespaces.NewChecker(reading).Check
	}
	if config.Archiving != nil {
		c.addArchive(config)
		deleting.Archiver = c.Archiver
	}
	c.Deleter, err = deleter.New(deleting)
	if err != nil {
		return nil, err
	}
	c.Tracker.Observe(tracker.Observer{Changed: c.Deleter.ObjectChanged, Released: c.Deleter.Released, Processed: c.Deleter.SetDue})
	c.Deleter.Observe(deleter.Observer{Deleted: recorder.Deleted})
	c.Pools = append(c.Pools, c.Deleter.Pools()...)
	return c, nil
}

func (c *Controller) addArchive(config Config) {
	archiving := *config.Archiving
	archiving.Kinds, archiving.Tracker, archiving.Metrics, archiving.Log, archiving.Clock = config.Policy.Kinds, c.Tracker, config.Metrics, config.Log, config.Clock
	archiving.Done = func(key object.Key) { c.Deleter.SetDue(key, true) }
	c.Archiver = archiver.New(archiving)
	c.Tracker.Observe(tracker.Observer{Processed: c.Archiver.ForgetUnlessDue})
	c.Pools = append(c.Pools, c.Archiver.Pool())
	c.trail = &audit.Trail{Sink: archiving.Archive, Store: config.Store, Flush: c.Flusher.Flush, Metrics: config.Metrics, Log: config.Log, Clock: config.Clock}
}

// Run works until ctx ends, and returns once nothing more will be deleted. The caller must then call FinishAudit, and flush the store.
func (c *Controller) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { c.Flusher.run(ctx) })
	if c.trail != nil {
		running.Go(func() { c.trail.Run(ctx) })
	}
	for _, pool := range c.Pools {
		running.Go(func() { pool.Run(ctx, c.Flusher.flushIfBacklogged) })
	}
	running.Wait()
}

// FinishAudit writes the last entries of the audit trail, if there is one.
func (c *Controller) FinishAudit(ctx context.Context) error {
	if c.trail == nil {
		return nil
	}
	return c.trail.Finish(ctx)
}
