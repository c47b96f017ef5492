package verify

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// This file holds the checks of an object's owners.

func (c *checks) ownerUnchanged(ctx context.Context, cached *object.Object) error {
	live, err := c.cluster.Find(ctx, cached.Key)
	if err == nil && (live == nil || live.ResourceVersion() != cached.ResourceVersion()) {
		c.result.Contradiction = new(policy.OwnerChanged(cached))
	}
	return err
}

// ownerUnmarked reads an owner of any kind, such as a CronWorkflow. All workloads of that owner share the read.
func (c *checks) ownerUnmarked(ctx context.Context, owner object.Owner) error {
	kind, err := c.cluster.KindOf(ctx, owner.Type())
	if kind == nil {
		// No object exists of a kind that the API server does not serve.
		return err
	}
	key := object.Key{Kind: kind, Namespace: c.object.Namespace, Name: owner.Name}
	listed, validUntil, err := c.objects.Get(ctx, cluster.Named(key), time.Time{})
	if apierrors.IsForbidden(err) {
		c.result.Contradiction = new(policy.OwnerUnreadable(owner, kind.Qualified()))
		return nil
	}
	if err != nil {
		return err
	}
	c.result.LimitTo(validUntil)
	if kind.ClusterScoped {
		key.Namespace = ""
	}
	live := listed.Get(key)
	if live == nil || live.UID() != owner.UID {
		return nil
	}
	isWorkload := func(k *kinds.Kind) bool { return owner.Is(k) && k.Category == kinds.WorkloadCategory && k != kinds.Pod }
	if v, marked := policy.MarkedOwner(c.object, live); marked {
		c.result.Contradiction = &v
	} else if slices.ContainsFunc(c.features.Guards.With(c.features.Kinds...), isWorkload) {
		// The cache should hold this owner, and only the cache would say whether it has finished.
		c.result.Contradiction = new(policy.PartOf(live.Ref()))
	}
	return nil
}
