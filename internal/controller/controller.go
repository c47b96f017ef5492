// Package controller turns watch events into deletions. It connects the stages, and runs their workers.
//
//	informer ─▶ tracker ─▶ route ─▶ keep, or wait for a deadline
//	               ▲         ├────▶ completer   if the verdict needs a workload of which only the metadata is cached
//	               │         ├────▶ archiver    if a log has ended, or it is due and lacks its archive
//	               │         └────▶ deleter     if it is due ─▶ DELETE ─▶ history
//	               └─ the completer and the archiver hand a key back when they are done
//
// To follow a deletion, read tracker.Tracker.Changed, Controller.route, and deleter.Deleter.attempt. Each stage has
// a queue of its own, so no wait for the rate limit, the budget or the API server holds up an evaluation.
//
// # Locks
//
// Whoever holds a lock may take only those on a later line. So nothing calls the Tracker from under a later lock.
//
//  1. The daemon's continuity check, and then the informers'.
//  2. The Tracker's.
//  3. The Listener's, the Archiver's two, the namespace Reader's and the Reporter's for the latest deletions.
//  4. The Deleter's for its intents, the Reporter's for its namespaces, and that of a queue.Turns.
//  5. Those inside a queue.Queue, the store, the metrics and the clocks.
package controller

import (
	"context"
	"sync"

	"gleaner/internal/controller/archiver"
	"gleaner/internal/controller/completer"
	"gleaner/internal/controller/deleter"
	"gleaner/internal/controller/events"
	"gleaner/internal/controller/namespaces"
	"gleaner/internal/controller/reports"
	"gleaner/internal/controller/stage"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/object"
	"gleaner/queue"
)

// Cluster is the API server, as package cluster provides it.
type Cluster interface {
	deleter.Cluster
	archiver.Cluster
	events.Cluster
}

// Config is what a Controller needs beside its stage.Env.
type Config struct {
	Cluster Cluster
	Daemon  deleter.Daemon
	Limits  deleter.Limits
	Events  events.Level
	// Archiving is zero without --archive.
	Archiving archiver.Config
	// PollNamespaces has the controller read the policy's Namespaces itself, because no informer may watch them.
	PollNamespaces bool
	// Reports is nil without --tenant-reports, and in a dry run.
	Reports *reports.Config
}

// Controller is the connected stages. Its Tracker is the handler for the informers.
type Controller struct {
	Tracker *tracker.Tracker
	Deleter *deleter.Deleter
	// Archiver is nil without --archive, and in a dry run.
	Archiver *archiver.Archiver
	// Reporter is nil without Config.Reports. Run leaves it to the caller, because a drain reports only at its end.
	Reporter *reports.Reporter
	// Pools are the queues of all the stages, with their workers.
	Pools []queue.Pool

	env       *stage.Env
	events    *events.Recorder
	completer *completer.Completer
}

// New loads what the store holds. Nothing is processed until Run is called.
func New(env *stage.Env, config Config) (c *Controller, err error) {
	c = &Controller{env: env}
	if c.Tracker, err = tracker.New(env); err != nil {
		return nil, err
	}
	if config.Limits.DryRun {
		config.Events, config.Archiving = events.None, archiver.Config{}
	}
	c.events = events.NewRecorder(env, c.Tracker, config.Cluster, config.Events)
	c.completer = completer.New(env, c.Tracker, config.Cluster)
	reader := namespaces.NewReader(env, c.Tracker, config.Cluster, config.PollNamespaces)
	// One worker evaluates, because an evaluation holds the Tracker's lock, and so that route sees verdicts in order.
	evaluate := queue.Pool{Name: "evaluate", Queue: c.Tracker.Queue(), Workers: 1, Process: c.route}
	c.Pools = []queue.Pool{evaluate, c.events.Pool(), c.completer.Pool(), reader.Pool()}
	if config.Archiving.Archive != nil {
		c.Archiver = archiver.New(env, c.Tracker, config.Cluster, config.Archiving)
		c.Pools = append(c.Pools, c.Archiver.Pool())
	}
	if config.Reports != nil {
		c.Reporter = reports.New(env, c.Tracker, *config.Reports)
	}
	c.Deleter, err = deleter.New(env, deleter.Config{
		Limits: config.Limits, Cluster: config.Cluster, Daemon: config.Daemon,
		Tracker: c.Tracker, Archiver: c.Archiver, Events: c.events, Namespaces: reader,
	})
	if err != nil {
		return nil, err
	}
	c.Pools = append(c.Pools, c.Deleter.Pools()...)
	return c, nil
}

// route evaluates a key from the Tracker's queue, and hands it to the stage that its verdict calls for.
//
// The verdict may be out of date by then. That is safe, because each stage asks the Tracker again before it acts,
// and nothing is lost, because whatever changes a verdict also queues its key again.
func (c *Controller) route(_ context.Context, key object.Key) {
	e, isObject := c.Tracker.Evaluate(key)
	if !isObject {
		return
	}
	c.env.Listener.Evaluated(e)
	c.events.Warn(e)
	c.Reporter.Follow(e)
	c.Deleter.ResolveIfChanged(e)
	if e.WatchIsBack {
		c.Deleter.ResetFailures(key)
	}
	if e.Verdict.Unread != nil {
		c.completer.Add(key)
	}
	c.Archiver.Follow(e)
	switch {
	case !e.Due:
		c.Deleter.Forget(key)
	case !c.Archiver.Lacks(e.Verdict):
		c.Deleter.Add(key)
	}
}

// AllEvaluated reports whether the caches have synced, and no object waits for its verdict.
func (c *Controller) AllEvaluated() bool {
	return c.Tracker.Queue().Len() == 0 && c.completer.Pool().Queue.Len() == 0 && c.Tracker.Health().Ready
}

// Run works until ctx ends, and returns once nothing more will be deleted. The caller must then flush the store.
func (c *Controller) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { c.flushChanges(ctx) })
	for _, pool := range c.Pools {
		running.Go(func() { pool.Run(ctx, c.flushIfBacklogged) })
	}
	running.Wait()
}
