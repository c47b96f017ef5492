package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// contentsAtOnce is how many resources are listed at a time. A cluster can have hundreds.
const contentsAtOnce = 8

// contentsUnmarked lists the metadata of all that is in a Namespace, because no cache holds every kind.
// One API service that is down keeps only the Namespaces, and must not fail a whole plan.
func (c *checks) contentsUnmarked(ctx context.Context, p *policy.Policy) error {
	err := c.searchContents(ctx, p)
	if errors.Is(err, ErrStaleCache) {
		return err
	}
	if err != nil {
		c.result.Contradiction = new(policy.ContentsUnknown(err)) // guard: contents-unknown
	}
	return ctx.Err()
}

func (c *checks) searchContents(ctx context.Context, p *policy.Policy) error {
	served, err := c.cluster.NamespacedKinds(ctx)
	if err != nil {
		return err
	}
	// Events are the longest list of all, and only tell of other objects.
	served = served.Where(func(k *kinds.Kind) bool { return k.Resource != "events" || k.Kind != "Event" })
	known, kept := p.KindsOfContents(), make([]*policy.Verdict, len(served))
	c.result.LimitTo(c.clock.Now().Add(MaxAge)) // guard: contents-are-recent
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(contentsAtOnce)
	for i, kind := range served {
		if at := slices.IndexFunc(known, func(k *kinds.Kind) bool { return k.GVR() == kind.GVR() }); at >= 0 {
			kind = known[at]
		}
		group.Go(func() (err error) {
			kept[i], err = c.keeperAmong(ctx, p, kind)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if i := slices.IndexFunc(kept, func(v *policy.Verdict) bool { return v != nil }); i >= 0 {
		c.result.Contradiction = kept[i]
	}
	return nil
}

// keeperAmong returns the verdict on the Namespace if one of its objects of the kind keeps it, and otherwise nil.
func (c *checks) keeperAmong(ctx context.Context, p *policy.Policy, kind *kinds.Kind) (*policy.Verdict, error) {
	var kept *policy.Verdict
	var unseen *object.Object
	query := cluster.Query{Kind: kind, Namespace: c.object.Name, Metadata: true}
	_, err := c.cluster.List(ctx, query, func(o *object.Object) {
		// The cache knows more of an object than its metadata, such as when a Job finished.
		if kept != nil || !policy.CountsAsContent(o) || c.verdict.Cascade.HoldsVersion(o) {
			return
		}
		if v, keeps := p.KeptByContent(o, c.verdict, c.now); keeps {
			v.KeptBy = nil
			kept = &v
		}
		unseen = o
	})
	if apierrors.IsForbidden(err) {
		return new(policy.ContentsUnreadable(kind.Qualified())), nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot list %s: %w", kind.Qualified(), err)
	}
	// Metadata does not show whether a workload is held, or must be archived.
	// A plan or a notice can do without that, because the check is repeated before the DELETE.
	mustBeCached := kind.IsWorkload() && kind != kinds.Pod && c.features.Watched().Has(kind)
	if kept == nil && unseen != nil && mustBeCached && c.precedesDelete() { // guard: contents-are-cached
		return nil, fmt.Errorf("%w: %s has changed", ErrStaleCache, unseen.Ref())
	}
	return kept, nil
}
