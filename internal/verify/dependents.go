package verify

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// keptOfPods finds a marked object that the workload owns through a Pod, such as the claim of an ephemeral volume.
func (c *checks) keptOfPods(ctx context.Context) error {
	if len(c.verdict.Checks.KeptOfPods) == 0 {
		return nil
	}
	pods, _, err := c.list(ctx, cluster.Query{Kind: kinds.Pod, Metadata: true})
	if err != nil {
		return err
	}
	isOwned := podsBelow(pods, slices.Clone(c.verdict.Checks.Owners))
	for _, kept := range c.verdict.Checks.KeptOfPods {
		if slices.ContainsFunc(kept.Owners(), func(owner object.Owner) bool { return isOwned[owner.UID] }) {
			c.result.Contradiction = new(policy.WouldTake(kept))
		}
	}
	return nil
}

// podsBelow returns the UIDs of the given objects, and of the Pods that they own, directly or through other Pods.
func podsBelow(pods *index.Index, owners []*object.Object) map[types.UID]bool {
	found := map[types.UID]bool{}
	for ; len(owners) > 0; owners = owners[1:] {
		if !found[owners[0].UID] {
			found[owners[0].UID] = true
			owners = slices.AppendSeq(owners, pods.Owned(owners[0]))
		}
	}
	return found
}
