package deleter

import (
	"context"
	"fmt"
	"time"

	"gleaner/internal/controller/record"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/queue"
)

// announce brings a workload's annotation gleaner/delete-at in line with its verdict. It goes
// through the rate limit, because a first start can find a hundred thousand workloads to announce.
func (d *Deleter) announce(ctx context.Context, attempt *queue.Attempt, a *action) error {
	if wait := d.rewrites.wait(a.object.Key, d.env.Clock.Now()); wait > 0 {
		attempt.RetryAfter = wait
		return deferred("something keeps changing " + object.DeleteAtKey)
	}
	if a.verdict.Notice.Write == policy.GiveNotice { // guard: checked-before-notice
		// What no cache shows would otherwise keep the object again after each notice.
		result, err := d.verifier.VerifyUncached(ctx, a.object, a.verdict, d.env.ClusterClock.Now())
		if err != nil {
			return fmt.Errorf("cannot verify the verdict with the API server: %w", err)
		}
		if result.Contradiction != nil {
			d.keep(a, *result.Contradiction)
			return nil
		}
	}
	v, message := a.verdict, "announced"
	since, deadline := v.Notice.Since, policy.FormatDeadline(v.DeleteAt)
	switch v.Notice.Write {
	case policy.GiveNotice:
		// The annotation holds whole seconds.
		// The extra one is for the writes, so that its deadline is usually right the first time.
		since = d.env.ClusterClock.Now().Truncate(time.Second).Add(2 * time.Second)
		deadline = policy.FormatDeadline(since.Add(v.Notice.Period))
	case policy.WithdrawNotice:
		deadline, message = "", "withdrew the announcement"
	default:
		message = "corrected the announcement"
	}
	if d.config.Limits.DryRun { // guard: dry-run-announces-nothing
		d.env.Log.Info("would announce", append(record.LogAttrs(record.New(a.object, v)), "deleteAt", deadline)...)
		d.config.Tracker.MarkAnnounced(a.object, since, true)
		return nil
	}
	if err := d.config.Cluster.Annotate(ctx, a.object, object.DeleteAtKey, deadline); err != nil {
		return writeFailed("cannot write the annotation "+object.DeleteAtKey, err)
	}
	if v.Notice.Write == policy.GiveNotice {
		if err := d.config.Events.EmitNotice(ctx, a.object, v, deadline); err != nil { // guard: notice-event
			return writeFailed("cannot write the Event that announces the deletion", err)
		}
		if now := d.env.ClusterClock.Now(); now.After(since) {
			since = now
		}
	}
	if d.rewrites.note(a.object.Key, d.env.Clock.Now()) {
		d.env.Log.Warn("something keeps changing "+object.DeleteAtKey+", so gleaner writes it ever more slowly; "+
			"a workload that loses the annotation is not deleted", record.LogAttrs(record.New(a.object, v))...)
	}
	d.env.Log.Info(message, append(record.LogAttrs(record.New(a.object, v)), "deleteAt", deadline)...)
	d.config.Tracker.MarkAnnounced(a.object, since, false)
	return nil
}
