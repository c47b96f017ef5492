// Package deleter carries out the verdicts that are due, within the rate limit and the budget.
// It is the only package that sends a DELETE.
package deleter

import (
	"context"
	"errors"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster/clock"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/turns"
	"gleaner/internal/verify"
	"gleaner/internal/worker"
	"gleaner/metrics"
	"gleaner/queue"
	"gleaner/store"
)

// Tracker is the source of verdicts. Package tracker documents its methods.
type Tracker interface {
	Due(key object.Key) (*object.Object, policy.Verdict, error)
	RecordDeletion(key object.Key, d store.Deletion)
	MarkInUse(key object.Key, uid types.UID, kept policy.Verdict)
	MarkAnnounced(o *object.Object, noticeSince time.Time, dryRun bool)
	MarkHandled(key object.Key, uid types.UID)
	MarkDeleted(key object.Key, uid types.UID)
}

// Cluster is the API server, as package cluster provides it.
type Cluster interface {
	verify.Cluster
	Delete(ctx context.Context, o *object.Object) error
	Manifest(ctx context.Context, o *object.Object) (manifest []byte, release func(), err error)
	Annotate(ctx context.Context, o *object.Object, key, value string) error
	SetOwner(ctx context.Context, o, owner *object.Object) error
}

// Archiver is the stage before the deleter. Package archiver documents its methods.
type Archiver interface {
	IsWhole(cascade index.Cascade) bool
	Request(key object.Key)
	Obstacle(key object.Key) string
	URLOf(o *object.Object) string
}

// Config is what a Deleter needs.
type Config struct {
	Limits
	Features kinds.Features
	Tracker  Tracker
	// Archiver is nil without --archive, and in a dry run.
	Archiver Archiver
	// CheckNamespace fails unless the Tracker's copy of a Namespace is up to date. It returns until when that copy may be relied on.
	CheckNamespace func(ctx context.Context, name string) (validUntil time.Time, err error)

	// CheckCaches is called after the live checks. Once it has returned nil, the Tracker knows of any reason to doubt its caches.
	CheckCaches func(ctx context.Context) error
	// LogFollowers logs what would follow an object, for a dry run, in which no follower ever falls due.
	LogFollowers func(o *object.Object)
	// EmitNotice writes the Event that announces a deletion.
	EmitNotice func(ctx context.Context, o *object.Object, v policy.Verdict, deadline string) error

	Cluster Cluster
	Store   *store.Store
	// Flush writes the store's staged changes to disk.
	Flush   func() error
	Metrics *metrics.Metrics
	Log     *slog.Logger
	// Clock measures how long things take. ClusterClock tells the API server's time, which verdicts and records are in.
	Clock, ClusterClock clock.Clock
}

// Deleter is safe for concurrent use.
type Deleter struct {
	config    Config
	observers observers
	due       *queue.Queue[object.Key]
	turns     *turns.Turns
	limiter   *limiter
	verifier  *verify.Verifier
	intents   *intents
	resolver  *resolver
}

// New loads the intents that an earlier process left in the store.
func New(config Config) (*Deleter, error) {
	d := &Deleter{config: config, limiter: newLimiter(config), verifier: verify.New(config.Cluster, config.Features, config.Clock)}
	d.turns = turns.New(turns.Config{Name: "delete", Workers: config.workers(), Rate: config.Rate, Parked: d.parked, Metrics: config.Metrics.Workqueue(), Clock: config.Clock})
	d.due = d.turns.Queue
	d.intents = newIntents(config.Store, d.limiter.hasBudget)
	d.resolver = newResolver(config, d.intents, d.reportDeleted, &d.observers)
	return d, d.resolver.load()
}

func (d *Deleter) parked(namespace string, parked bool) {
	d.config.Metrics.SetNamespaceParked(namespace, parked)
	if parked {
		d.config.Log.Warn("deletions in this namespace keep failing, so gleaner tries them slowly until one succeeds", "namespace", namespace)
	}
}

// Observe adds an observer. It must be called before the Deleter is used.
func (d *Deleter) Observe(o Observer) { d.observers = append(d.observers, o) }

// Pools returns the workers that delete, and those that resolve unconfirmed DELETEs.
func (d *Deleter) Pools() []worker.Pool {
	return []worker.Pool{
		{Name: "delete", Queue: d.due, Workers: d.config.workers(), Process: d.processDelete},
		d.resolver.pool(), // guard: resolver-has-own-worker
	}
}

// SetDue queues a key that is due, and cancels the retry of a key that is not.
func (d *Deleter) SetDue(key object.Key, due bool) {
	if !due {
		d.due.Forget(key)
	} else {
		d.turns.Add(key)
	}
}

// Released cancels the backoff of a key that has waited for a watch, which is now back.
func (d *Deleter) Released(key object.Key) {
	d.due.Forget(key) // guard: released-at-once
	d.turns.Forgive(key.Namespace)
}

// ObjectChanged has an unconfirmed DELETE of the object resolved at once, since the change may be its effect.
func (d *Deleter) ObjectChanged(old, _ *object.Object) {
	if old != nil && d.intents.isUnconfirmed(old.Key) {
		d.resolver.queue.Add(old.Key)
	}
}

// Unconfirmed returns the objects for which it is not known whether a DELETE took effect.
func (d *Deleter) Unconfirmed() []object.Key { return d.intents.unconfirmedKeys() }

// HasBudget reports whether --delete-budget allows another DELETE now.
func (d *Deleter) HasBudget() bool { return d.limiter.hasBudget() }

// Obstacle says why the object would not be deleted now if it were due. It is empty if nothing is in the way.
func (d *Deleter) Obstacle(key object.Key) string {
	_, _, stale := d.config.Tracker.Due(key)
	switch {
	case d.config.DryRun:
		return "this is a dry run"
	case !d.config.MayDelete():
		return "deleting is paused"
	case !d.limiter.hasBudget():
		return "--delete-budget is spent"
	case d.config.Store.Stats().Failing:
		return "the store cannot be written"
	case stale != nil:
		return stale.Error()
	case d.config.Archiver != nil && d.config.Archiver.Obstacle(key) != "":
		return d.config.Archiver.Obstacle(key)
	case d.turns.IsParked(key.Namespace):
		return "deletions in its namespace keep failing, and are tried only slowly; the log has the errors"
	case d.due.Scheduled(key):
		return "an attempt failed, and will be repeated; the log has the error"
	}
	return ""
}

// processDelete makes one attempt for a key from the queue if it is the key's turn, and schedules a retry if the attempt fails.
func (d *Deleter) processDelete(ctx context.Context, key object.Key) {
	turn := d.turns.Take(key)
	if turn == nil {
		return
	}
	err := d.resolver.resolveDelete(ctx, key)
	if err == nil {
		err = d.attemptDelete(ctx, key, turn)
	}
	turn.End(err == nil, err != nil && ctx.Err() == nil && !errors.Is(err, turns.ErrDeferred) && !apierrors.IsConflict(err))
	switch {
	case ctx.Err() != nil:
	case err == nil, errors.Is(err, tracker.ErrQueuedAgainLater):
		d.due.Forget(key)
	default:
		retryAfter, _ := apierrors.SuggestsClientDelay(err)
		tries := d.due.Retry(key, time.Duration(retryAfter)*time.Second)
		level := slog.LevelWarn
		if errors.Is(err, turns.ErrDeferred) {
			level = slog.LevelDebug
		}
		d.config.Log.Log(ctx, level, "will try again", "kind", key.Kind.Name, "namespace", key.Namespace, "name", key.Name, "tries", tries, "error", err)
		d.observers.failed(key, tries, err)
	}
}
