package controller

import (
	"context"
	"fmt"
)

// adopt gives a Service an owner reference to its Job.
func (c *Controller) adopt(ctx context.Context, a *attempt) error {
	job := a.verdict.AdoptBy
	if err := c.refreshNamespace(ctx, job.Namespace, &testimony{}); err != nil {
		return err
	}
	if again, err := c.prepare(a.object.Key); again == nil {
		return err
	}
	// A reference to a Job that is gone would have the garbage collector delete the Service at once.
	live, err := c.Cluster.Get(ctx, job.Key)
	if err != nil {
		return fmt.Errorf("cannot confirm that its Job exists: %w", err)
	}
	if live == nil || live.UID != job.UID || live.Terminating || live.Marks() != job.Marks() || !c.MayDelete() {
		return fmt.Errorf("%w: its Job has changed, or deleting has stopped", errPutOff)
	}
	done := "would adopt"
	if !c.DryRun {
		if err := c.Cluster.SetOwner(ctx, a.object, job); err != nil {
			return fmt.Errorf("cannot give it an owner: %w", err)
		}
		done = "adopted"
		c.Metrics.Adopted()
	}
	c.Log.Info(done, about(newRecord(a.object, a.verdict))...)
	c.markHandled(a)
	return nil
}
