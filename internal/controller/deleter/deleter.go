// Package deleter carries out the verdicts that are due, within the rate limit and the budget.
// It is the only package that sends a DELETE.
package deleter

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/controller/archiver"
	"gleaner/internal/controller/events"
	"gleaner/internal/controller/namespaces"
	"gleaner/internal/controller/stage"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/verify"
	"gleaner/queue"
)

// attemptTimeout bounds the live checks and the DELETE together.
const attemptTimeout = 30 * time.Second

// Cluster is the API server, as package cluster provides it.
type Cluster interface {
	verify.Cluster
	Delete(ctx context.Context, o *object.Object) error
	Manifest(ctx context.Context, o *object.Object) (manifest []byte, release func(), err error)
	Annotate(ctx context.Context, o *object.Object, key, value string) error
	SetOwner(ctx context.Context, o, owner *object.Object) error
}

// Daemon is the process around the controller, as package daemon provides it. It is asked right before each DELETE.
type Daemon interface {
	// MayDelete is false during a pause or a hold, while the outbox is full, and when another replica may be the leader.
	MayDelete() bool
	// CheckCaches follows the live checks. Once it has returned nil, the Tracker knows of any reason to doubt its caches.
	CheckCaches(ctx context.Context) error
}

// Config is what a Deleter needs beside its stage.Env.
type Config struct {
	Limits     Limits
	Cluster    Cluster
	Daemon     Daemon
	Tracker    *tracker.Tracker
	Events     *events.Recorder
	Namespaces *namespaces.Reader
	// Archiver is nil without --archive, and in a dry run.
	Archiver *archiver.Archiver
}

// Deleter is safe for concurrent use.
type Deleter struct {
	env      *stage.Env
	config   Config
	verifier *verify.Verifier
	intents  *intents
	rewrites rewrites
	// turns holds the keys that are due, and unresolved those that have an unconfirmed DELETE.
	turns      *queue.Turns
	unresolved *queue.Queue
	// watchesPods is false if no cascade shows its Pods.
	watchesPods bool
	// underWay counts the attempts that have passed the rate limit.
	underWay atomic.Int64
}

// New loads the intents that an earlier process left in the store.
func New(env *stage.Env, config Config) (*Deleter, error) {
	d := &Deleter{env: env, config: config}
	d.verifier = verify.New(config.Cluster, env.Policy.Features(), env.Clock, d.upcomingSelectors)
	d.intents = &intents{store: env.Store, limits: config.Limits, byKey: map[object.Key]intent{}}
	d.turns = queue.NewTurns(queue.Options{Now: env.Clock.Now, Name: "delete", Metrics: env.Metrics.Workqueue()},
		queue.Limits{Workers: config.Limits.workers(), Rate: config.Limits.Rate, Parked: d.parked, Overloaded: d.overloaded})
	d.watchesPods = env.Policy.Features().Watched().Has(kinds.Pod)
	d.rewrites.byKey = map[object.Key]writesInARow{}
	d.unresolved = queue.New(queue.Options{Now: env.Clock.Now})
	return d, d.loadIntents()
}

// upcomingSelectors returns the selectors of the namespace's next Services, so that they can share one list of Pods.
func (d *Deleter) upcomingSelectors(namespace string) (selectors [][]object.Label) {
	// A list's URL holds at most about 500 selectors. The list would also be too old for a Service that the rate limit
	// does not reach within verify.MaxAge.
	const maxServices = 500
	most := int(min(maxServices, d.config.Limits.Rate*verify.MaxAge.Seconds()))
	keys := d.turns.Upcoming(namespace, kinds.Service, most)
	d.config.Tracker.Read(func(s policy.State) {
		for _, key := range keys {
			if service := s.Facts.Get(key); service != nil {
				selectors = append(selectors, service.Selector())
			}
		}
	})
	return selectors
}

func (d *Deleter) parked(namespace string, parked bool) {
	d.env.Metrics.SetNamespaceParked(namespace, parked)
	if parked {
		d.env.Log.Warn("deletions in this namespace keep failing, so gleaner tries them slowly until one succeeds",
			"namespace", namespace)
	}
}

func (d *Deleter) overloaded(backoff time.Duration) {
	d.env.Log.Warn("the API server answers 429 in many namespaces, so all deletions wait", "for", backoff.String())
}

// Pools returns the workers that delete, and those that resolve unconfirmed DELETEs.
// The second are separate because during a pause, or when the budget is spent, all of the first wait.
func (d *Deleter) Pools() []queue.Pool {
	return []queue.Pool{
		{Name: "delete", Queue: d.turns.Queue, Workers: d.config.Limits.workers(), Process: d.process},
		{Name: "resolve", Queue: d.unresolved, Workers: 4, Process: d.processUnresolved}, // guard: resolver-has-own-worker
	}
}

// Add queues a key that is due, unless it is in its backoff. A worker then calls attempt for it.
func (d *Deleter) Add(key object.Key) { d.turns.Add(key) }

// Forget is for a key that is no longer due.
func (d *Deleter) Forget(key object.Key) { d.turns.Forget(key) }

// ResetFailures is for a key whose watch is back. It need not also sit out the backoff that it has built up.
func (d *Deleter) ResetFailures(key object.Key) {
	d.turns.Queue.Forget(key) // guard: released-at-once
	d.turns.ResetFailures(key.Namespace)
}

// IsBusy reports whether an attempt has passed the rate limit, and has not ended. Any other has yet to ask the Tracker.
func (d *Deleter) IsBusy() bool { return d.underWay.Load() > 0 }

// Holdups says what slows deletions down: the parked namespaces, the number of refused objects, and an overload.
func (d *Deleter) Holdups() (parked []string, refused int, overloaded bool) {
	parked, refused = d.turns.Slowed()
	return parked, refused, d.turns.IsOverloaded()
}

// Obstacle says what stands in the way of the object's deletion. It is empty if nothing does. It changes nothing.
func (d *Deleter) Obstacle(key object.Key, v policy.Verdict) string {
	stale, archive := d.config.Tracker.CheckWatches(key), d.config.Archiver.Obstacle(key)
	switch {
	case d.config.Limits.DryRun:
		return "this is a dry run"
	case d.env.Store.Stats().OutboxFull:
		return "the audit trail cannot be written, and its outbox is full"
	case !d.config.Daemon.MayDelete():
		return "deleting is paused"
	case !d.HasBudget():
		return "--delete-budget is spent"
	case d.env.Store.Stats().Failing:
		return "the store cannot be written"
	case stale != nil && v.CallsForWrite():
		return stale.Error()
	case archive != "":
		return archive
	case d.turns.IsOverloaded():
		return "the API server answers 429, so all deletions wait"
	case d.turns.IsRefused(key):
		return "the API server has refused it, and it will be tried again; the log has the error"
	case d.turns.IsParked(key.Namespace):
		return "deletions in its namespace keep failing, and are tried only slowly; the log has the errors"
	case d.turns.Queue.Scheduled(key):
		return "an attempt failed, and will be repeated; the log has the error"
	}
	return ""
}

func (d *Deleter) process(ctx context.Context, key object.Key) {
	if tries, err := d.turns.Try(ctx, key, d.attempt); err != nil {
		d.env.ReportRetry(ctx, "will try again", key, tries, err)
	}
}

// attempt waits for the limits, evaluates the object again, and then does what its verdict calls for.
func (d *Deleter) attempt(ctx context.Context, attempt *queue.Attempt) error {
	key := attempt.Key
	if err := d.resolve(ctx, key); err != nil {
		return err
	}
	// This first evaluation keeps an object that is no longer due from using up a slot of the rate limit.
	if a, err := d.due(key); a == nil {
		return err
	}
	if d.intents.unconfirmedBeside(key) >= d.config.Limits.maxUnconfirmed() { // guard: unconfirmed-share
		return deferred("unconfirmed DELETEs hold this namespace's share of the budget")
	}
	if err := d.waitForLimits(ctx); err != nil {
		return err
	}
	attempt.Begin()
	d.underWay.Add(1)
	defer d.underWay.Add(-1)
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	switch a, err := d.due(key); {
	case a == nil:
		return err
	case a.verdict.AdoptBy != nil:
		return d.adopt(ctx, a)
	case a.verdict.Notice.Write != policy.NoAnnouncement:
		return d.announce(ctx, attempt, a)
	case d.config.Limits.DryRun: // guard: dry-run
		return d.wouldDelete(ctx, a)
	default:
		return d.delete(ctx, a)
	}
}

// action is a verdict that is to be carried out now.
type action struct {
	object  *object.Object
	verdict policy.Verdict
}

// due evaluates key again, and returns nil unless there is something for the Deleter to do now.
func (d *Deleter) due(key object.Key) (*action, error) {
	o, v, err := d.config.Tracker.Due(key)
	if o == nil {
		return nil, err
	}
	if d.config.Archiver.Lacks(v) {
		// The workload has changed since it was routed here, or its logs have grown.
		d.config.Tracker.Requeue(key)
		return nil, nil
	}
	return &action{object: o, verdict: v}, nil
}

// writeFailed explains the error of a write. Only one that was denied is about its object.
func writeFailed(what string, err error) error {
	if cluster.Denied(err) {
		return fmt.Errorf("%s: %w: %w", what, queue.ErrRefused, err)
	}
	return fmt.Errorf("%s: %w", what, err)
}

func deferred(why string) error { return fmt.Errorf("%w: %s", queue.ErrDeferred, why) }
