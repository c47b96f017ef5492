package verify

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/policy"
)

// This file holds the checks of Pods and Jobs.

// application treats a lack of permission, and a missing CRD, as a reason to keep the driver. Neither will pass by itself, so neither is worth a retry.
func (c *checks) application(ctx context.Context) error {
	key := c.verdict.Checks.Application
	if key == nil {
		return nil
	}
	query := cluster.Named(*key)
	query.Metadata = false
	listed, validUntil, err := c.objects.Get(ctx, query, time.Time{})
	switch {
	case apierrors.IsForbidden(err), apierrors.IsNotFound(err):
		c.result.Contradiction = new(policy.ApplicationMayRead(*key, "gleaner cannot read"))
	case err != nil:
		return err
	case listed.Get(*key) != nil && listed.Get(*key).Finish == nil:
		c.result.Contradiction = new(policy.ApplicationMayRead(*key, "has not finished"))
	}
	c.result.LimitTo(validUntil)
	return nil
}

func (c *checks) stillStuck(ctx context.Context) error {
	if !c.verdict.Checks.StillStuck {
		return nil
	}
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
