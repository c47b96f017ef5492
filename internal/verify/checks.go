package verify

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// checks is the verification of one verdict. It has a method for each field of policy.Checks.
type checks struct {
	*Verifier
	object  *object.Object
	verdict policy.Verdict
	result  Result
}

// run stops at the first check that fails or contradicts the verdict.
func (c *checks) run(ctx context.Context, all ...func(context.Context) error) (Result, error) {
	for _, check := range all {
		if err := check(ctx); err != nil { // guard: failed-read-is-not-absence
			return Result{}, err
		}
		if c.result.Contradiction != nil {
			c.result.Contradiction.Rule = c.verdict.Rule
			break
		}
	}
	return c.result, nil
}

// list returns a list of the object's namespace that began after the object became
// an orphan. An older list could have been taken before the object's Job was created.
func (c *checks) list(ctx context.Context, query cluster.Query) (listed *index.Index, validUntil time.Time, err error) {
	query.Namespace = c.object.Namespace
	return c.objects.Get(ctx, query, c.verdict.Since)
}

// listKeepers is list without the objects that cannot stop a deletion.
func (c *checks) listKeepers(ctx context.Context, query cluster.Query) (listed *index.Index, validUntil time.Time, err error) {
	query.Namespace = c.object.Namespace
	return c.keepers.Get(ctx, query, c.verdict.Since)
}

// subdomainUsers may rely on a list of any age, because the cache of Jobs is read again just before the DELETE.
func (c *checks) subdomainUsers(ctx context.Context) error {
	if !c.verdict.Checks.NoSubdomain {
		return nil
	}
	listed, _, err := c.listKeepers(ctx, cluster.Query{Kind: kinds.Job})
	if err != nil {
		return err
	}
	if v, named := policy.NamedAsSubdomain(c.object, listed); named {
		c.result.Contradiction = &v
	}
	return nil
}

// newerPeers fails if a workload that --keep-last counts has been deleted, or has changed, without the cache knowing.
func (c *checks) newerPeers(ctx context.Context) error {
	// Past this many peers, one list of the namespace is cheaper than a request for each.
	const maxByName = 10
	for _, peer := range c.verdict.Checks.Newer {
		query := cluster.Named(peer.Key)
		if len(c.verdict.Checks.Newer) > maxByName {
			query.Fields = ""
		}
		listed, _, err := c.objects.Get(ctx, query, time.Time{})
		if err != nil {
			return err
		}
		if live := listed.Get(peer.Key); live == nil || live.ResourceVersion != peer.ResourceVersion {
			return fmt.Errorf("%w: %s, a newer workload of its group, has changed", ErrStaleCache, peer.Name)
		}
	}
	return nil
}

func (c *checks) endpoints(ctx context.Context) error {
	if !c.verdict.Checks.NoEndpoints {
		return nil
	}
	listed, validUntil, err := c.listKeepers(ctx, cluster.Query{Kind: kinds.EndpointSlice})
	if err != nil {
		return err
	}
	c.result.LimitTo(validUntil)
	if v, serving := policy.Serving(c.object, listed); serving {
		c.result.Contradiction = &v
	}
	return nil
}

// parentsByUID has to list, because no selector finds an object by its UID.
// The age of the list does not matter: a UID that is absent never comes back.
func (c *checks) parentsByUID(ctx context.Context) error {
	for _, l := range c.verdict.Checks.Absent {
		if l.Relation != object.BelongsToUID {
			continue
		}
		listed, _, err := c.list(ctx, cluster.Query{Kind: l.Kind, Metadata: true})
		if err != nil {
			return err
		}
		if parent := listed.ByUID(l.Kind, c.object.Namespace, types.UID(l.Name)); parent != nil {
			c.result.Contradiction = new(policy.Exists(parent))
		}
	}
	return nil
}

func (c *checks) parentsByLabel(ctx context.Context) error {
	for _, l := range c.verdict.Checks.Absent {
		if l.Relation != object.BelongsToLabel {
			continue
		}
		key, value, _ := strings.Cut(l.Name, "=")
		name, found, err := c.anyWithLabels(ctx, cluster.Query{Kind: l.Kind, Namespace: c.object.Namespace}, []object.Label{{Key: key, Value: value}})
		if err != nil {
			return err
		}
		if found {
			c.result.Contradiction = new(policy.Exists(&object.Object{Key: object.Key{Kind: l.Kind, Name: name}}))
		}
	}
	return nil
}

func (c *checks) owner(ctx context.Context) error {
	cached := c.verdict.Checks.Unchanged
	if cached == nil {
		return nil
	}
	live, err := c.cluster.Find(ctx, cached.Key)
	if err == nil && (live == nil || live.ResourceVersion != cached.ResourceVersion) {
		c.result.Contradiction = new(policy.OwnerChanged(cached))
	}
	return err
}

func (c *checks) parentsByName(ctx context.Context) error {
	for _, l := range c.verdict.Checks.Absent {
		if l.Relation == object.BelongsToUID || l.Relation == object.BelongsToLabel {
			continue
		}
		parent, err := c.cluster.Get(ctx, c.object.Target(l))
		if err != nil {
			return err
		}
		if parent != nil && (l.UID == "" || l.UID == parent.UID) {
			c.result.Contradiction = new(policy.Exists(parent))
		}
	}
	return nil
}
