package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// checks is the verification of one verdict.
type checks struct {
	*Verifier
	object  *object.Object
	verdict policy.Verdict
	// orphanedAt and began are by the Verifier's clock. began is later than the intent to delete.
	// Both are zero if no DELETE follows.
	orphanedAt, began time.Time
	// now is by the clock that the verdict was reached with.
	now    time.Time
	result Result
}

func (c *checks) precedesDelete() bool { return !c.began.IsZero() }

// run stops at the first check that fails or contradicts the verdict.
func (c *checks) run(ctx context.Context, all []policy.Check) (Result, error) {
	byUrgency := func(a, b policy.Check) int { return urgency(a) - urgency(b) }
	for _, check := range slices.SortedStableFunc(slices.Values(all), byUrgency) {
		if err := c.one(ctx, check); err != nil { // guard: failed-read-is-not-absence
			return Result{}, err
		}
		if c.result.Contradiction != nil {
			c.result.Contradiction.Rule = c.verdict.Rule
			break
		}
	}
	return c.result, nil
}

// urgency puts first the lists whose age does not matter, so that a slow one does not make the others too old.
// The reads of single objects come last, because only they can still be fresh when the DELETE is sent.
func urgency(check policy.Check) int {
	switch check := check.(type) {
	case policy.PeersUnchanged:
		return 0
	case policy.Unused:
		return 1
	case policy.ParentAbsent:
		switch check.Link.Relation {
		case object.BelongsToUID:
			return 0
		case object.BelongsToLabel:
			return 2
		default:
			return 4
		}
	default:
		return 3
	}
}

func (c *checks) one(ctx context.Context, check policy.Check) (err error) {
	switch check := check.(type) {
	case policy.ParentAbsent:
		err = c.parentAbsent(ctx, check.Link)
	case policy.Unused:
		err = c.unused(ctx, check)
	case policy.PeersUnchanged:
		err = c.peersUnchanged(ctx, check.Peers) // guard: verify-peers
	case policy.MembersUnchanged:
		err = c.membersUnchanged(ctx, check.Members) // guard: verify-members
	case policy.VolumeAbsent:
		err = c.volumeAbsent(ctx, check.Name) // guard: verify-volume-absent
	case policy.OwnerUnchanged:
		err = c.ownerUnchanged(ctx, check.Owner) // guard: verify-owner
	case policy.AncestorsUnchanged:
		err = c.ancestorsUnchanged(ctx, check.Ancestors) // guard: verify-ancestors
	case policy.OwnerUnmarked:
		err = c.ownerUnmarked(ctx, check.Owner) // guard: verify-owner-unmarked
	case policy.ApplicationOver:
		err = c.applicationOver(ctx, check.Application) // guard: verify-application
	case policy.StillStuck:
		err = c.stillStuck(ctx) // guard: verify-stuck
	case policy.StillStalled:
		err = c.stillStalled(ctx, check) // guard: verify-stalled
	case policy.ContentsUnmarked:
		err = c.contentsUnmarked(ctx, check.Policy) // guard: verify-contents
	default:
		err = fmt.Errorf("no code verifies a %T", check)
	}
	return err
}

// list returns a list of the object's namespace that began after the object became
// an orphan. An older list could have been taken before the object's Job was created.
func (c *checks) list(ctx context.Context, query cluster.Query) (listed *index.Index, validUntil time.Time, err error) {
	query.Namespace = c.object.Namespace
	return c.objects.Get(ctx, query, c.orphanedAt)
}

func (c *checks) parentAbsent(ctx context.Context, l object.Link) (err error) {
	var parent *object.Object
	switch l.Relation {
	case object.BelongsToUID:
		parent, err = c.parentByUID(ctx, l) // guard: verify-parent-by-uid
	case object.BelongsToLabel:
		parent, err = c.parentByLabel(ctx, l) // guard: verify-parent-by-label
	default:
		parent, err = c.cluster.Get(ctx, c.object.Target(l)) // guard: verify-parent-by-name
	}
	if parent != nil && (l.UID == "" || l.UID == parent.UID()) {
		c.result.Contradiction = new(policy.Exists(parent))
	}
	return err
}

// parentByUID has to list, because no selector finds an object by its UID.
// The age of the list does not matter: a UID that is absent never comes back.
func (c *checks) parentByUID(ctx context.Context, l object.Link) (*object.Object, error) {
	listed, _, err := c.list(ctx, cluster.Query{Kind: l.Kind, Metadata: true})
	if err != nil {
		return nil, err
	}
	return listed.ByUID(l.Kind, c.object.Namespace, types.UID(l.Name)), nil
}

func (c *checks) parentByLabel(ctx context.Context, l object.Link) (*object.Object, error) {
	key, value, _ := strings.Cut(l.Name, "=")
	query := cluster.Query{Kind: l.Kind, Namespace: c.object.Namespace}
	search := labelSearch{query: query, terms: []object.Label{{Key: key, Value: value}}, notBefore: c.orphanedAt}
	name, validUntil, err := c.findByLabels(ctx, search)
	c.result.LimitTo(validUntil)
	if name == "" {
		return nil, err
	}
	return &object.Object{Key: object.Key{Kind: l.Kind, Name: name}}, err
}

// reread returns the API server's metadata of one of several objects, or nil.
// Past a few of them, one list is cheaper than a request for each.
func (c *checks) reread(ctx context.Context, key object.Key, several int, notBefore time.Time) (*object.Object, error) {
	const maxByName = 10
	query := cluster.Named(key)
	if several > maxByName && key.Kind != kinds.PV {
		query.Fields = ""
	}
	listed, _, err := c.objects.Get(ctx, query, notBefore)
	if err != nil {
		return nil, err
	}
	return listed.Find(key), nil
}

// peersUnchanged fails if a workload that --keep-last counts has gone or changed without the cache knowing.
func (c *checks) peersUnchanged(ctx context.Context, peers []*object.Object) error {
	for _, peer := range peers {
		live, err := c.reread(ctx, peer.Key, len(peers), time.Time{})
		if err != nil {
			return err
		}
		if live == nil || live.ResourceVersion() != peer.ResourceVersion() {
			return fmt.Errorf("%w: %s, a newer workload of its group, has changed", ErrStaleCache, peer.Name)
		}
	}
	return nil
}

// membersUnchanged is for the members whose loss cannot be undone. Their marks must not depend on a watch being fresh.
func (c *checks) membersUnchanged(ctx context.Context, members []*object.Object) error {
	for _, member := range members {
		live, err := c.reread(ctx, member.Key, len(members), c.began)
		if err != nil {
			return err
		}
		if live != nil && live.ResourceVersion() != member.ResourceVersion() {
			return fmt.Errorf("%w: %s has changed", ErrStaleCache, member.Ref())
		}
	}
	return nil
}

func (c *checks) volumeAbsent(ctx context.Context, name string) error {
	live, err := c.reread(ctx, object.Key{Kind: kinds.PV, Name: name}, 1, c.began)
	if live != nil {
		return fmt.Errorf("%w: %s is new", ErrStaleCache, live.Ref())
	}
	return err
}

func (c *checks) ownerUnchanged(ctx context.Context, cached *object.Object) error {
	live, err := c.cluster.Find(ctx, cached.Key)
	if err == nil && (live == nil || live.ResourceVersion() != cached.ResourceVersion()) {
		c.result.Contradiction = new(policy.OwnerChanged(cached))
	}
	return err
}

// ancestorsUnchanged takes no read from before the attempt, because a workflow that is retried needs its Pods at once.
func (c *checks) ancestorsUnchanged(ctx context.Context, ancestors []*object.Object) error {
	for _, cached := range ancestors {
		listed, validUntil, err := c.objects.Get(ctx, cluster.Named(cached.Key), c.began)
		if err != nil {
			return err
		}
		c.result.LimitTo(validUntil)
		if live := listed.Get(cached.Key); live == nil || live.ResourceVersion() != cached.ResourceVersion() {
			return fmt.Errorf("%w: %s has changed", ErrStaleCache, cached.Ref())
		}
	}
	return nil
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
	isWorkload := func(k *kinds.Kind) bool { return owner.Is(k) && k.IsWorkload() && k != kinds.Pod }
	if v, marked := policy.MarkedOwner(c.object, live); marked {
		c.result.Contradiction = &v
	} else if slices.ContainsFunc(c.features.Guards.With(c.features.Kinds...), isWorkload) {
		// The cache should hold this owner, and only the cache would say whether it has finished.
		c.result.Contradiction = new(policy.PartOf(live.Ref()))
	}
	return nil
}

// applicationOver treats a lack of permission, and a missing CRD, as a reason to keep the driver.
// Neither will pass by itself, so neither is worth a retry.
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

// stillStalled takes no list from before the attempt, because a Job can get a new Pod at any time.
func (c *checks) stillStalled(ctx context.Context, check policy.StillStalled) error {
	pods, validUntil, err := c.objects.Get(ctx, cluster.Query{Kind: kinds.Pod, Namespace: c.object.Namespace}, c.began)
	if err != nil {
		return err
	}
	c.result.LimitTo(validUntil)
	if endedAt := policy.EndOfWork(c.object, pods); endedAt.IsZero() || endedAt.After(check.EndedAt) {
		c.result.Contradiction = new(policy.NoLongerStalled())
	}
	return nil
}
