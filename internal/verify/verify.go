// Package verify asks the API server for the facts behind a verdict that a cache cannot prove.
// A read that fails is an error. It never counts as proof that an object is absent.
package verify

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/clock"
	"gleaner/internal/cluster"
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
	Any(ctx context.Context, q cluster.Query) (name string, found bool, err error)
	List(ctx context.Context, q cluster.Query, visit func(*object.Object)) (string, error)
	ListLabels(ctx context.Context, q cluster.Query, visit func(name string, labels labels.Set)) error
}

// Verifier runs the live checks of verdicts. It is safe for concurrent use.
type Verifier struct {
	cluster  Cluster
	features kinds.Features
	clock    clock.Clock
	log      *slog.Logger
	objects  *SharedReads[*index.Index]
	// keepers holds, of each list, only the objects that can keep another. That leaves out all finished Jobs.
	keepers  *SharedReads[*index.Index]
	labelled *SharedReads[*byLabel]
	// warned holds the kinds that the log has said cannot be listed.
	warned *sync.Map
}

// New returns a Verifier that has not listed anything yet.
func New(api Cluster, features kinds.Features, c clock.Clock, log *slog.Logger) *Verifier {
	listsOf := func(wanted func(*object.Object) bool) *SharedReads[*index.Index] {
		return NewSharedReads(c, func(ctx context.Context, q cluster.Query) (*index.Index, error) {
			listed := index.New()
			_, err := api.List(ctx, q, func(o *object.Object) {
				if wanted(o) {
					listed.Put(o)
				}
			})
			return listed, err
		})
	}
	return &Verifier{
		cluster: api, features: features, clock: c, log: log, warned: &sync.Map{},
		objects: listsOf(func(*object.Object) bool { return true }), keepers: listsOf((*object.Object).MayKeepOthers),
		labelled: NewSharedReads(c, func(ctx context.Context, q cluster.Query) (*byLabel, error) {
			listed := &byLabel{objects: map[uint64][]*labelledObject{}}
			return listed, api.ListLabels(ctx, q, listed.add)
		}),
	}
}

// With returns a Verifier for other features, which shares this one's lists.
func (v *Verifier) With(features kinds.Features) *Verifier {
	other := *v
	other.features = features
	return &other
}

// Result is what the API server said about a verdict.
type Result struct {
	// Contradiction is the verdict that the API server's facts call for. It is nil if they agree with the cache's.
	Contradiction *policy.Verdict
	// validUntil is when the oldest shared read behind the result becomes too old. It is zero if there was none.
	validUntil time.Time
}

// LimitTo makes the result expire no later than validUntil.
func (r *Result) LimitTo(validUntil time.Time) {
	if r.validUntil.IsZero() || validUntil.Before(r.validUntil) {
		r.validUntil = validUntil
	}
}

// Expired reports whether a read behind the result is too old for a DELETE to rely on.
func (r *Result) Expired(now time.Time) bool {
	return !r.validUntil.IsZero() && now.After(r.validUntil)
}

// Verify runs every check that the verdict asks for.
func (v *Verifier) Verify(ctx context.Context, o *object.Object, verdict policy.Verdict) (Result, error) {
	c := &checks{Verifier: v, object: o, verdict: verdict}
	// The lists whose age does not matter come first, so that a slow one does not make the others too old.
	// The reads of single objects come last, because only they can still be fresh when the DELETE is sent.
	return c.run(ctx,
		c.parentsByUID,   // guard: verify-parent-by-uid
		c.subdomainUsers, // guard: verify-subdomain
		c.newerPeers,     // guard: verify-peers
		c.keptOfPods,     // guard: verify-kept-of-pods
		c.users,          // guard: verify-users
		c.selectedPods,   // guard: verify-pods
		c.endpoints,      // guard: verify-endpoints
		c.backends,       // guard: verify-backends
		c.parentsByLabel, // guard: verify-parent-by-label
		c.stillStuck,     // guard: verify-stuck
		c.application,    // guard: verify-application
		c.owner,          // guard: verify-owner
		c.parentsByName,  // guard: verify-parent-by-name
	)
}

// VerifyUncached checks only the facts that no cache holds. It is for a caller that has just listed the rest.
func (v *Verifier) VerifyUncached(ctx context.Context, o *object.Object, verdict policy.Verdict) (Result, error) {
	verdict.Checks.Absent = slices.DeleteFunc(slices.Clone(verdict.Checks.Absent), func(l object.Link) bool { return v.features.Selection(l.Kind) == kinds.AllObjects })
	c := &checks{Verifier: v, object: o, verdict: verdict}
	return c.run(ctx, c.keptOfPods, c.users, c.selectedPods, c.backends, c.application, c.parentsByName)
}
