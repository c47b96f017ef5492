package deleter

import (
	"context"
	"fmt"

	"gleaner/internal/controller/record"
)

// adopt gives a Service an owner reference to its Job. It goes through the deleter's
// rate limit and pause, because the garbage collector will delete the Service with the Job.
func (d *Deleter) adopt(ctx context.Context, a *action) error {
	job := a.verdict.AdoptBy
	if _, err := d.config.Namespaces.Check(ctx, job.Namespace); err != nil {
		return err
	}
	if again, err := d.due(a.object.Key); again == nil {
		return err
	}
	live, err := d.config.Cluster.Get(ctx, job.Key)
	switch {
	case err != nil:
		return fmt.Errorf("cannot verify that the Service's Job exists: %w", err)
	case live == nil || live.Terminating || live.Marks() != job.Marks() || !d.config.Daemon.MayDelete():
		return deferred("the Service's Job has changed, or deleting has stopped")
	// With a reference to a UID that is gone, the garbage collector would delete the Service at once.
	case live.UID() != job.UID(): // guard: adoption-job-uid
		return deferred("the Service's Job has been replaced")
	}
	message := "would adopt"
	if !d.config.Limits.DryRun {
		if err := d.config.Cluster.SetOwner(ctx, a.object, job); err != nil {
			return writeFailed("cannot give the Service an owner", err)
		}
		message = "adopted"
		d.env.Metrics.Adopted()
	}
	d.env.Log.Info(message, record.LogAttrs(record.New(a.object, a.verdict))...)
	d.config.Tracker.MarkHandled(a.object.Key, a.object.UID())
	return nil
}
