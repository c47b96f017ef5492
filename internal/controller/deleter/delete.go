package deleter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/controller/record"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/turns"
	"gleaner/internal/verify"
	"gleaner/store"
)

const (
	// attemptTimeout bounds the live checks and the DELETE together.
	attemptTimeout = 30 * time.Second
	// replyTimeout is how long a DELETE that has been sent may wait for its reply once gleaner is stopping.
	replyTimeout = time.Second
)

// attempt is one try at carrying out a verdict.
type attempt struct {
	object  *object.Object
	verdict policy.Verdict
}

// attemptDelete is the only path to a DELETE. It waits for the rate limit, evaluates the object again, writes
// the intent to disk, verifies the verdict with the API server, evaluates once more, and then sends the request.
func (d *Deleter) attemptDelete(ctx context.Context, key object.Key, turn *turns.Turn) error {
	// This first evaluation keeps an object that is no longer due from using up a slot of the rate limit.
	if a, err := d.evaluate(key); a == nil {
		return err
	}
	if d.intents.unconfirmedBeside(key) >= d.limiter.maxUnconfirmed() { // guard: unconfirmed-share
		return fmt.Errorf("%w: unconfirmed DELETEs hold this namespace's share of the budget", turns.ErrDeferred)
	}
	if err := d.limiter.waitForRateLimit(ctx); err != nil {
		return err
	}
	turn.Paced()
	a, err := d.evaluate(key)
	if a == nil {
		return err
	}
	ended := d.observers.attempting()
	defer ended()
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if a.verdict.AdoptBy != nil {
		return d.adopt(ctx, a)
	}
	if a.verdict.Notice.Write != policy.NoAnnouncement {
		return d.announce(ctx, a)
	}
	if d.config.DryRun { // guard: dry-run
		return d.dryRunDelete(ctx, a)
	}

	// The intent is written before the live checks, so that a slow disk cannot make their results stale.
	intent, release, err := d.newIntent(ctx, a)
	defer release()
	if err != nil {
		return err
	}
	if err := d.intents.begin(key, intent); err != nil {
		return err
	}
	defer d.resolver.resolveSoon(key)
	err = d.config.Flush() // guard: intent-on-disk
	if err != nil {
		d.intents.abortIntent(key)
		return fmt.Errorf("%w: %w", turns.ErrDeferred, err)
	}
	if verified, err := d.verify(ctx, a); !verified {
		d.intents.abortIntent(key)
		return err
	}
	return d.sendDelete(ctx, a, intent)
}

// evaluate returns an attempt if key is due now, and otherwise nil. A workload that lacks
// its archive is handed to the Archiver, which queues it again once the archive is whole.
func (d *Deleter) evaluate(key object.Key) (*attempt, error) {
	o, v, err := d.config.Tracker.Due(key)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", turns.ErrDeferred, err)
	}
	if o == nil {
		return nil, nil
	}
	if v.MustArchiveNow() && !d.config.DryRun && !d.config.Archiver.IsWhole(v.Cascade) { // guard: archive-before-delete
		d.config.Archiver.Request(key)
		return nil, nil
	}
	return &attempt{object: o, verdict: v}, nil
}

// newIntent reads the manifest, if there is to be one. The caller must call release when the attempt has ended.
func (d *Deleter) newIntent(ctx context.Context, a *attempt) (intent store.Deletion, release func(), err error) {
	release = func() {}
	if a.object.Kind.Restorable() { // guard: manifest-on-disk
		intent.Manifest, release, err = d.config.Cluster.Manifest(ctx, a.object)
		if err != nil {
			d.config.Metrics.ConfirmFailed(a.object.Kind.Name, cluster.Code(err))
			return intent, release, fmt.Errorf("cannot read the object's manifest: %w", err)
		}
		if intent.Manifest == nil {
			return intent, release, fmt.Errorf("%w: the object has changed since it was cached", turns.ErrDeferred)
		}
	}
	intent.Along, intent.Comebacks = d.along(ctx, a), a.verdict.Comebacks
	if finish := a.object.Finish; finish != nil {
		intent.FailureReason = finish.FailureReason
	}
	if a.verdict.Archive {
		intent.Archive = d.config.Archiver.URLOf(a.object)
	}
	intent.Record, intent.ResourceVersion, intent.At = record.New(a.object, a.verdict), a.object.ResourceVersion(), d.config.ClusterClock.Now()
	return intent, release, nil
}

// verify runs the live checks, and then makes sure that nothing has changed while they ran.
func (d *Deleter) verify(ctx context.Context, a *attempt) (verified bool, err error) {
	key := a.object.Key
	result, err := d.liveChecks(ctx, a)
	if errors.Is(err, verify.ErrStaleCache) {
		return false, fmt.Errorf("%w: %w", turns.ErrDeferred, err)
	}
	if err != nil {
		d.config.Metrics.ConfirmFailed(key.Kind.Name, cluster.Code(err))
		return false, fmt.Errorf("cannot verify the verdict with the API server: %w", err)
	}
	if contradiction := result.Contradiction; contradiction != nil {
		message := "not an orphan after all; its grace period restarts"
		if !a.verdict.Timer.Running() {
			message = "still needed; gleaner will look again later"
		}
		d.config.Log.Info(message, record.LogAttrs(record.New(a.object, *contradiction))...)
		d.observers.foundInUse(key)
		d.config.Tracker.MarkInUse(key, a.object.UID(), *contradiction)
		return false, nil
	}
	if due, err := d.stillDue(a); !due { // guard: evaluate-after-verify
		return false, err
	}
	// This comes after the last evaluation, so that it also covers a process that was frozen just before or during it.
	if result.Expired(d.config.Clock.Now()) { // guard: stale-list
		d.config.Metrics.ConfirmFailed(key.Kind.Name, cluster.Code(context.DeadlineExceeded))
		return false, fmt.Errorf("cannot verify the verdict with the API server: the checks took over %v, so the first of them is stale: %w", verify.MaxAge, context.DeadlineExceeded)
	}
	if !d.config.MayDelete() { // guard: pause-at-last-moment
		return false, fmt.Errorf("%w: deleting has been paused, or the Lease has run out", turns.ErrDeferred)
	}
	return ctx.Err() == nil, ctx.Err()
}

// liveChecks asks the API server for the facts behind the attempt's verdict.
func (d *Deleter) liveChecks(ctx context.Context, a *attempt) (verify.Result, error) {
	result, err := d.verifier.Verify(ctx, a.object, a.verdict, d.config.ClusterClock.Now())
	if err != nil || result.Contradiction != nil {
		return result, err
	}
	validUntil, err := d.config.CheckNamespace(ctx, a.object.Namespace)
	if err != nil { // guard: namespace-read-again
		return result, err
	}
	result.LimitTo(validUntil)
	err = d.config.CheckCaches(ctx) // guard: caches-checked
	return result, err
}

// stillDue reports whether the object and its verdict are the same as when the attempt began.
func (d *Deleter) stillDue(a *attempt) (bool, error) {
	again, err := d.evaluate(a.object.Key)
	if again == nil {
		return false, err
	}
	if again.object != a.object || !again.verdict.SameDeletion(a.verdict) { // guard: same-deletion
		return false, fmt.Errorf("%w: the object or its verdict changed during the checks", turns.ErrDeferred)
	}
	return true, nil
}

func (d *Deleter) dryRunDelete(ctx context.Context, a *attempt) error {
	verified, err := d.verify(ctx, a)
	if verified {
		r := record.New(a.object, a.verdict)
		d.config.Log.Info("would delete", record.LogAttrs(r)...)
		d.config.LogFollowers(a.object)
		d.observers.deleted(ctx, a.object.Key, r)
		d.config.Tracker.MarkHandled(a.object.Key, a.object.UID())
	}
	return err
}

// sendDelete sends the DELETE, and moves the intent on according to the reply.
func (d *Deleter) sendDelete(ctx context.Context, a *attempt, intent store.Deletion) error {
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
		deletion := d.intents.recordDeleted(key, d.config.ClusterClock.Now())
		d.reportDeleted(request, key, deletion)
		return nil
	case cluster.IsGone(err, key):
		d.config.Tracker.MarkDeleted(key, a.object.UID())
		d.intents.abortIntent(key)
		return nil
	case !cluster.Refused(err): // guard: lost-reply
		d.intents.markUnconfirmed(key, intent)
	default:
		d.intents.abortIntent(key)
	}
	d.config.Metrics.DeleteFailed(key.Kind.Name, cluster.Code(err))
	return fmt.Errorf("the DELETE failed: %w", err)
}

// reportDeleted is called once for each deletion, whether its reply came or it was resolved later.
func (d *Deleter) reportDeleted(ctx context.Context, key object.Key, deletion store.Deletion) {
	// A dry run can resolve the intent of an earlier live run, and its metrics must still show no deletion.
	if !d.config.DryRun {
		d.config.Metrics.Deleted(deletion.Kind, deletion.Namespace, deletion.Reason, d.config.ClusterClock.Now().Sub(deletion.DeleteAt))
		d.config.Metrics.DeletedByRule(deletion.Rule)
	}
	d.config.Tracker.RecordDeletion(key, deletion)
	d.config.Log.Info("deleted", record.LogAttrs(deletion.Record)...)
	d.observers.deleted(ctx, key, deletion.Record)
}
