// Package verify asks the API server for the facts behind a verdict that a cache cannot prove.
// A read that fails is an error. It never counts as proof that an object is absent.
package verify

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/cluster"
	"gleaner/internal/cluster/clock"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// ErrStaleCache is wrapped by the error of a check that has found a cache to be behind the API server.
var ErrStaleCache = errors.New("the cache is behind the API server")

// Cluster is the reads that package cluster provides.
type Cluster interface {
	Get(ctx context.Context, key object.Key) (*object.Object, error)
	Find(ctx context.Context, key object.Key) (*object.Object, error)
	ServedVersions(ctx context.Context, kind *kinds.Kind) ([]string, error)
	KindOf(ctx context.Context, groupKind schema.GroupKind) (*kinds.Kind, error)
	NamespacedKinds(ctx context.Context) (kinds.Set, error)
	List(ctx context.Context, q cluster.Query, visit func(*object.Object)) (string, error)
	LiveList(ctx context.Context, q cluster.Query, visit func(*object.Object)) (caughtUpTo time.Time, err error)
	LiveLabels(ctx context.Context, q cluster.Query, visit func(string, labels.Set)) (caughtUpTo time.Time, err error)
}

// Verifier runs the live checks of verdicts. It is safe for concurrent use.
type Verifier struct {
	cluster  Cluster
	features kinds.Features
	clock    clock.Clock
	objects  *SharedReads[*index.Index]
	// keepers holds, of each list, only the objects that can keep another. That leaves out all finished Jobs.
	keepers  *SharedReads[*index.Index]
	labelled *SharedReads[*byLabel]
	batches  *batches
}

// New returns a Verifier that has not listed anything yet. upcoming may be nil.
func New(api Cluster, features kinds.Features, c clock.Clock, upcoming Upcoming) *Verifier {
	listsOf := func(wanted func(*object.Object) bool) *SharedReads[*index.Index] {
		return newSharedReads(c, func(ctx context.Context, q cluster.Query) (_ *index.Index, _ time.Time, err error) {
			listed, caughtUpTo := index.New(), time.Time{}
			put := func(o *object.Object) {
				if wanted(o) {
					listed.Put(o)
				}
			}
			if mustBeRecent(q.Kind) && !q.Metadata {
				caughtUpTo, err = api.LiveList(ctx, q, put)
			} else {
				_, err = api.List(ctx, q, put)
			}
			return listed, caughtUpTo, err
		})
	}
	return &Verifier{
		cluster: api, features: features, clock: c,
		objects: listsOf(func(*object.Object) bool { return true }), keepers: listsOf((*object.Object).MayKeepOthers),
		labelled: newSharedReads(c, func(ctx context.Context, q cluster.Query) (*byLabel, time.Time, error) {
			return listLabels(ctx, api, q)
		}),
		batches: &batches{cluster: api, clock: c, upcoming: upcoming, latest: map[cluster.Query]*batch{}},
	}
}

// mustBeRecent is true of the users that come within seconds. A list of them may be at most MaxAge old.
func mustBeRecent(kind *kinds.Kind) bool { return kind == kinds.Pod || kind == kinds.EndpointSlice }

// Result is what the API server said about a verdict.
type Result struct {
	// Contradiction is the verdict that the API server's facts call for. It is nil if they agree with the cache's.
	Contradiction *policy.Verdict
	// validUntil is when the oldest shared read behind the result becomes too old. It is zero if there was none.
	validUntil time.Time
}

// LimitTo makes the result expire no later than validUntil.
func (r *Result) LimitTo(validUntil time.Time) {
	if !validUntil.IsZero() && (r.validUntil.IsZero() || validUntil.Before(r.validUntil)) {
		r.validUntil = validUntil
	}
}

// Expired reports whether a read behind the result is too old for a DELETE to rely on.
func (r *Result) Expired(now time.Time) bool {
	return !r.validUntil.IsZero() && now.After(r.validUntil)
}

// Verify runs every check that the verdict asks for. now is the time by the clock that the verdict was reached with.
func (v *Verifier) Verify(
	ctx context.Context, o *object.Object, verdict policy.Verdict, now time.Time,
) (Result, error) {
	c := &checks{Verifier: v, object: o, verdict: verdict, began: v.clock.Now(), now: now}
	c.orphanedAt = c.began.Add(-max(now.Sub(verdict.Since), 0))
	return c.run(ctx, verdict.Checks)
}

// VerifyUncached checks only the facts that no cache holds. It is for a caller that has just listed the rest.
func (v *Verifier) VerifyUncached(
	ctx context.Context, o *object.Object, verdict policy.Verdict, now time.Time,
) (Result, error) {
	c := &checks{Verifier: v, object: o, verdict: verdict, now: now}
	return c.run(ctx, slices.DeleteFunc(slices.Clone(verdict.Checks), func(check policy.Check) bool {
		switch check.(type) {
		case policy.OwnerUnmarked, policy.ApplicationOver, policy.ContentsUnmarked:
			return false
		}
		return true
	}))
}
