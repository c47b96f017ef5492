package deleter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster"
	"gleaner/internal/controller/record"
	"gleaner/internal/controller/stage"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/object"
	"gleaner/internal/plan"
	"gleaner/internal/policy"
	"gleaner/internal/verify"
	"gleaner/queue"
	"gleaner/store"
)

// replyTimeout is how long a DELETE that has been sent may wait for its reply once gleaner is stopping.
const replyTimeout = time.Second

// delete is the only path to a DELETE. It writes the intent to disk, verifies the
// verdict with the API server, evaluates the object once more, and then sends the request.
func (d *Deleter) delete(ctx context.Context, a *action) error {
	key := a.object.Key
	// The intent is written before the live checks, so that a slow disk cannot make their results stale.
	intent, release, err := d.newIntent(ctx, a)
	defer release()
	if err != nil {
		return err
	}
	if err := d.intents.begin(key, intent); err != nil {
		return err
	}
	defer d.resolveSoon(key)
	err = d.config.Tracker.Flush() // guard: intent-on-disk
	if err != nil {
		d.intents.abort(key)
		return fmt.Errorf("%w: %w", queue.ErrDeferred, err)
	}
	if verified, err := d.verify(ctx, a); !verified {
		d.intents.abort(key)
		return err
	}
	return d.sendDelete(ctx, a, intent)
}

// newIntent reads the manifest, if there is to be one. The caller must call release when the attempt has ended.
func (d *Deleter) newIntent(ctx context.Context, a *action) (intent store.Deletion, release func(), err error) {
	release = func() {}
	if a.object.Kind.Restorable() { // guard: manifest-on-disk
		intent.Manifest, release, err = d.config.Cluster.Manifest(ctx, a.object)
		if err != nil {
			d.env.Metrics.ConfirmFailed(a.object.Kind.Name, cluster.Code(err))
			return intent, release, fmt.Errorf("cannot read the object's manifest: %w", err)
		}
		if intent.Manifest == nil {
			return intent, release, deferred("the object has changed since it was cached")
		}
	}
	intent.Comebacks = a.verdict.Comebacks
	d.describe(ctx, a, &intent)
	if archiving := d.config.Archiver.Before(a.verdict); archiving.IsSet() {
		intent.Archive = d.config.Archiver.URLOf(archiving.Workload)
	}
	intent.Record, intent.ResourceVersion = record.New(a.object, a.verdict), a.object.ResourceVersion()
	intent.At = d.env.ClusterClock.Now()
	return intent, release, nil
}

// verify runs the live checks, and then makes sure that nothing has changed while they ran.
func (d *Deleter) verify(ctx context.Context, a *action) (verified bool, err error) {
	key := a.object.Key
	result, err := d.liveChecks(ctx, a)
	if errors.Is(err, verify.ErrStaleCache) {
		return false, fmt.Errorf("%w: %w", queue.ErrDeferred, err)
	}
	if err != nil {
		d.env.Metrics.ConfirmFailed(key.Kind.Name, cluster.Code(err))
		return false, fmt.Errorf("cannot verify the verdict with the API server: %w", err)
	}
	if result.Contradiction != nil {
		d.keep(a, *result.Contradiction)
		return false, nil
	}
	if due, err := d.stillDue(a); !due { // guard: evaluate-after-verify
		return false, err
	}
	// This comes after the last evaluation, so that it also covers a process that was frozen just before or during it.
	if result.Expired(d.env.Clock.Now()) { // guard: stale-list
		d.env.Metrics.ConfirmFailed(key.Kind.Name, cluster.Code(context.DeadlineExceeded))
		return false, fmt.Errorf("cannot verify the verdict with the API server: "+
			"the checks took over %v, so the first of them is stale: %w", verify.MaxAge, context.DeadlineExceeded)
	}
	if !d.config.Daemon.MayDelete() { // guard: pause-at-last-moment
		return false, deferred("deleting has been paused, the audit trail's outbox is full, or the Lease has run out")
	}
	return ctx.Err() == nil, ctx.Err()
}

// keep is for an object on which the API server has contradicted the caches.
func (d *Deleter) keep(a *action, kept policy.Verdict) {
	key, message := a.object.Key, "not an orphan after all; its grace period restarts"
	if a.verdict.Grace == 0 {
		message = "still needed; gleaner will look again later"
	}
	d.env.Log.Info(message, record.LogAttrs(record.New(a.object, kept))...)
	if kept.Lacks != "" {
		d.env.Log.Warn(tracker.MissingPermission, "permission", kept.Lacks+" in namespace "+key.Namespace)
	}
	d.env.Listener.Attempted(key, stage.Outcome{InUse: true})
	d.config.Tracker.MarkInUse(a.object, kept)
}

// liveChecks asks the API server for the facts behind the verdict.
func (d *Deleter) liveChecks(ctx context.Context, a *action) (verify.Result, error) {
	result, err := d.verifier.Verify(ctx, a.object, a.verdict, d.env.ClusterClock.Now())
	if err != nil || result.Contradiction != nil {
		return result, err
	}
	validUntil, err := d.config.Namespaces.Check(ctx, a.object.Namespace)
	if err != nil { // guard: namespace-read-again
		return result, err
	}
	result.LimitTo(validUntil)
	err = d.config.Daemon.CheckCaches(ctx) // guard: caches-checked
	return result, err
}

// stillDue reports whether the object and its verdict are the same as when the attempt began.
func (d *Deleter) stillDue(a *action) (bool, error) {
	again, err := d.due(a.object.Key)
	if again == nil {
		return false, err
	}
	if again.object != a.object || !again.verdict.SameDeletion(a.verdict) { // guard: same-deletion
		return false, deferred("the object or its verdict changed during the checks")
	}
	return true, nil
}

func (d *Deleter) wouldDelete(ctx context.Context, a *action) error {
	verified, err := d.verify(ctx, a)
	if verified {
		d.env.Log.Info("would delete", record.LogAttrs(record.New(a.object, a.verdict))...)
		// No follower ever falls due in a dry run, so this is the only word of them.
		plan.Walker{Policy: d.env.Policy, Read: d.config.Tracker.Read, Log: d.env.Log}.LogFollowers(a.object)
		d.env.Listener.Attempted(a.object.Key, stage.Outcome{Deleted: a.object.UID()})
		d.config.Tracker.MarkHandled(a.object.Key, a.object.UID())
	}
	return err
}

// sendDelete sends the DELETE, and moves the intent on according to the reply.
func (d *Deleter) sendDelete(ctx context.Context, a *action, intent store.Deletion) error {
	// If gleaner stops now, the request is not cancelled at once. That would leave the DELETE unconfirmed.
	request, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	stopWaiting := context.AfterFunc(ctx, func() { time.AfterFunc(replyTimeout, cancel) })
	defer stopWaiting()

	key := a.object.Key
	err := d.config.Cluster.Delete(request, a.object)
	switch {
	case err == nil:
		d.config.Tracker.MarkDeleted(key, a.object.UID())
		deletion := d.intents.recordDeleted(key, d.env.ClusterClock.Now())
		d.reportDeleted(request, key, deletion)
		return nil
	case cluster.IsGone(err, key):
		d.config.Tracker.MarkDeleted(key, a.object.UID())
		d.intents.abort(key)
		return nil
	case !cluster.Refused(err): // guard: lost-reply
		d.intents.markUnconfirmed(key, intent)
	default:
		d.intents.abort(key)
	}
	d.env.Metrics.DeleteFailed(key.Kind.Name, cluster.Code(err))
	return writeFailed("the DELETE failed", err)
}

// reportDeleted is called once for each deletion, whether its reply came or it was resolved later.
func (d *Deleter) reportDeleted(ctx context.Context, key object.Key, deletion store.Deletion) {
	// A dry run can resolve the intent of an earlier live run, and its metrics must still show no deletion.
	if !d.config.Limits.DryRun {
		late := d.env.ClusterClock.Now().Sub(deletion.DeleteAt)
		d.env.Metrics.Deleted(deletion.Kind, deletion.Namespace, deletion.Reason, late)
		d.env.Metrics.DeletedByRule(deletion.Rule)
		d.env.Metrics.Removed(deletion.Removed())
	}
	d.config.Tracker.ExpectComeback(key, deletion)
	d.env.Log.Info("deleted", record.LogAttrs(deletion.Record)...)
	d.config.Events.EmitDeleted(ctx, key, deletion.Record)
	d.env.Listener.Attempted(key, stage.Outcome{Deleted: types.UID(deletion.UID)})
}
