package verify

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/cluster"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// usage is the check that nothing uses a Service or a companion. It lists kinds
// that are cached too, because the data in a claim must not depend on a watch being fresh.
type usage struct {
	*checks
	policy.Unused
	// isMember is true if the checked object would go with its owner, and false if it is the one to be deleted.
	isMember bool
}

func (c *checks) unused(ctx context.Context, check policy.Unused) error {
	u := usage{c, check, check.Object != c.object}
	for _, kind := range c.features.UsersOf(u.Object.Kind) {
		var used policy.Verdict
		var err error
		switch {
		case !u.isWorthAList(kind):
		case kind == kinds.Pod && (u.Object.Kind == kinds.Service || u.Object.Kind.Companion.SelectsPods):
			used, err = u.selectedPod(ctx) // guard: verify-pods
		default:
			used, err = u.userAmong(ctx, kind) // guard: verify-users
		}
		if err != nil {
			return err
		}
		if used.Action == policy.Keep && u.isMember {
			used = policy.MemberInUse(u.Object, used)
		}
		if used.Action == policy.Keep {
			c.result.Contradiction = &used
			break
		}
	}
	return nil
}

// isWorthAList leaves some users to the caches, which are read again just before the DELETE.
func (u usage) isWorthAList(kind *kinds.Kind) bool {
	switch o := u.Object; {
	case o.Kind == kinds.Service && kind == kinds.EndpointSlice:
		// Only a Service without a selector has no Pods to check.
		return len(o.Selector()) == 0
	case o.Kind == kinds.Service && kind == kinds.Job:
		// A Service that selects the Pods of one Job can give no other Job's Pods a DNS name.
		return !o.SelectsOneJob()
	case o.Kind == kinds.Service:
		return kind == kinds.Pod
	case kind.Workload != nil:
		// A custom workload can be very large, so it is listed again only where data or a Pod's protection is at stake.
		return o.Kind.Companion.HoldsData || o.Kind.Companion.SelectsPods
	default:
		return !kind.ClusterScoped
	}
}

func (u usage) ignores(user object.Key) bool { return u.isMember && u.verdict.Cascade.Takes(user) }

// limitTo bounds the age of a list for the object's own users. For a member it is enough that the list is newer than
// the intent, and that the cache is read again afterwards. Otherwise no workload could go where Pods are slow to list.
func (u usage) limitTo(validUntil time.Time) {
	if !u.isMember {
		u.result.LimitTo(validUntil)
	}
}

func (u usage) userAmong(ctx context.Context, kind *kinds.Kind) (policy.Verdict, error) {
	notBefore := u.orphanedAt
	// No manifest is stored of a companion that goes with its owner.
	if kind == kinds.Pod && (u.isMember || !u.Object.Kind.Restorable()) { // guard: pods-newer-than-intent
		notBefore = u.began
	}
	query := cluster.Query{Kind: kind, Namespace: u.object.Namespace, Fields: kind.UnfinishedSelector}
	listed, validUntil, err := u.keepers.Get(ctx, query, notBefore)
	if apierrors.IsNotFound(err) && kind.CRD {
		// If another version is served and enabled, it is listed too.
		served, discoveryErr := u.cluster.ServedVersions(ctx, kind)
		if discoveryErr == nil && !slices.Contains(served, kind.Version) {
			listed, err = index.New(), nil
		}
	}
	if err != nil {
		return policy.Verdict{}, err
	}
	if mustBeRecent(kind) {
		u.limitTo(validUntil)
	}
	used, _ := policy.Use{Facts: listed, Ignored: u.ignores}.Of(u.Object)
	return used, nil
}

func (u usage) selectedPod(ctx context.Context) (policy.Verdict, error) {
	search := labelSearch{
		query: cluster.Query{Kind: kinds.Pod, Namespace: u.object.Namespace, Fields: kinds.Pod.UnfinishedSelector},
		terms: u.Object.Selector(), selector: u.Object.PodSelector(), notBefore: u.orphanedAt, ignored: u.ignores,
	}
	if len(search.terms) == 0 && search.selector == nil {
		return policy.Verdict{}, nil
	}
	if u.isMember { // guard: selected-newer-than-intent
		search.notBefore = u.began
	}
	if u.AnyPhase {
		search.query.Fields = ""
	}
	name, validUntil, err := u.findByLabels(ctx, search)
	u.limitTo(validUntil)
	if name == "" {
		return policy.Verdict{}, err
	}
	return policy.SelectsPod(name), err
}
