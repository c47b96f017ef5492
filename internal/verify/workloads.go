package verify

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// This file holds the checks of Pods and Jobs.

// applicationOver treats a lack of permission, and a missing CRD, as a reason to keep the driver. Neither will pass by itself, so neither is worth a retry.
func (c *checks) applicationOver(ctx context.Context, key object.Key) error {
	query := cluster.Named(key)
	query.Metadata = false
	listed, validUntil, err := c.objects.Get(ctx, query, time.Time{})
	switch {
	case apierrors.IsForbidden(err), apierrors.IsNotFound(err):
		c.result.Contradiction = new(policy.ApplicationMayRead(key, "gleaner cannot read"))
	case err != nil:
		return err
	case listed.Get(key) != nil && listed.Get(key).Finish == nil:
		c.result.Contradiction = new(policy.ApplicationMayRead(key, "has not finished"))
	}
	c.result.LimitTo(validUntil)
	return nil
}

func (c *checks) stillStuck(ctx context.Context) error {
	pods, validUntil, err := c.list(ctx, cluster.Query{Kind: kinds.Pod})
	if err != nil {
		return err
	}
	c.result.LimitTo(validUntil)
	if _, stuck := policy.StuckPods(c.object, pods); !stuck {
		c.result.Contradiction = new(policy.NoLongerStuck())
	}
	return nil
}
