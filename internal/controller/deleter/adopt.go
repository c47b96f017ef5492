package deleter

import (
	"context"
	"fmt"

	"gleaner/internal/controller/record"
	"gleaner/internal/turns"
)

// adopt gives a Service an owner reference to its Job. It goes through the deleter's
// rate limit and pause, because the garbage collector will delete the Service with the Job.
func (d *Deleter) adopt(ctx context.Context, a *attempt) error {
	job := a.verdict.AdoptBy
	if _, err := d.config.CheckNamespace(ctx, job.Namespace); err != nil {
		return err
	}
	if again, err := d.evaluate(a.object.Key); again == nil {
		return err
	}
	live, err := d.config.Cluster.Get(ctx, job.Key)
	switch {
	case err != nil:
		return fmt.Errorf("cannot verify that the Service's Job exists: %w", err)
	case live == nil || live.Terminating || live.Marks() != job.Marks() || !d.config.MayDelete():
		return fmt.Errorf("%w: the Service's Job has changed, or deleting has stopped", turns.ErrDeferred)
	// With a reference to a UID that is gone, the garbage collector would delete the Service at once.
	case live.UID() != job.UID(): // guard: adoption-job-uid
		return fmt.Errorf("%w: the Service's Job has been replaced", turns.ErrDeferred)
	}
	message := "would adopt"
	if !d.config.DryRun {
		if err := d.config.Cluster.SetOwner(ctx, a.object, job); err != nil {
			return fmt.Errorf("cannot give the Service an owner: %w", err)
		}
		message = "adopted"
		d.config.Metrics.Adopted()
	}
	d.config.Log.Info(message, record.LogAttrs(record.New(a.object, a.verdict))...)
	d.config.Tracker.MarkHandled(a.object.Key, a.object.UID())
	return nil
}
