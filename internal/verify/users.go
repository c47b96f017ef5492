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

// This file holds the checks that nothing uses a Service or a companion.

// users also lists kinds that are cached, because the data in a PVC must not depend on a cache being fresh.
func (c *checks) users(ctx context.Context) error {
	checks := c.verdict.Checks
	if len(checks.Unused) == 0 {
		return nil
	}
	for _, need := range c.object.Kind.Needs(c.features).As(kinds.AsUser) {
		// selectedPods lists the Pods for a companion that has a selector.
		if need.Verb != "list" || (need.Kind == kinds.Pod && c.object.Kind.Companion.SelectsPods) {
			continue
		}
		listed, err := c.listUsers(ctx, need)
		if err != nil {
			return err
		}
		if v, used := usedBy(listed, checks, c.object.Namespace); used {
			c.result.Contradiction = &v
			return nil
		}
	}
	return nil
}

func usedBy(listed *index.Index, checks policy.Checks, namespace string) (policy.Verdict, bool) {
	for _, key := range checks.Unused {
		if v, used := policy.Used(key, listed); used {
			return v, true
		}
	}
	if checks.PodSelector != nil {
		for user := range listed.In(namespace) {
			if user.MayCreatePodsMatching(checks.PodSelector) {
				return policy.MatchesTemplate(user), true
			}
		}
	}
	return policy.Verdict{}, false
}

func (c *checks) listUsers(ctx context.Context, need kinds.Need) (*index.Index, error) {
	listed, validUntil, err := c.listKeepers(ctx, cluster.Query{Kind: need.Kind, Fields: need.Kind.UnfinishedSelector})
	switch {
	case apierrors.IsForbidden(err) && need.Template && !need.Kind.CRD && c.mayGoWithoutTemplates():
		if _, warned := c.warned.LoadOrStore(need.Kind, true); !warned {
			c.log.Warn("not allowed to list a kind that may use companions, so those with gleaner/job or Funnel's labels are deleted without that check",
				"resource", need.Kind.Qualified(), "namespace", c.object.Namespace)
		}
		return index.New(), nil
	case apierrors.IsNotFound(err) && need.Kind.CRD:
		// If another version is served and enabled, it has a need of its own.
		served, discoveryErr := c.cluster.ServedVersions(ctx, need.Kind)
		if discoveryErr == nil && !slices.Contains(served, need.Kind.Version) {
			return index.New(), nil
		}
	case err == nil && !need.Template && (need.Cache != kinds.Cached || need.Kind.Watched != kinds.AllObjects):
		// The list's age matters unless a cache holds every object of the kind. That cache is read again just before the DELETE.
		c.result.LimitTo(validUntil)
	}
	return listed, err
}

// mayGoWithoutTemplates is true if the object's parent is known from a label that people set for gleaner, or from Funnel's.
func (c *checks) mayGoWithoutTemplates() bool {
	if c.object.Linking().ByRule { // guard: templates-required
		return false
	}
	return true
}

func (c *checks) selectedPods(ctx context.Context) error {
	checks := c.verdict.Checks
	if len(checks.Selector) == 0 && checks.PodSelector == nil {
		return nil
	}
	query := cluster.Query{Kind: kinds.Pod, Namespace: c.object.Namespace, Fields: kinds.Pod.UnfinishedSelector}
	if checks.AnyPhase {
		query.Fields = ""
	}
	var name string
	var err error
	// found starts as true, so that a selector with only expressions goes straight to the API server.
	found := true
	if len(checks.Selector) > 0 {
		name, found, err = c.anyWithLabels(ctx, query, checks.Selector)
	}
	if err == nil && found && checks.PodSelector != nil {
		query.Labels = checks.PodSelector.String()
		c.result.LimitTo(c.clock.Now().Add(MaxAge))
		name, found, err = c.cluster.Any(ctx, query)
	}
	if found {
		c.result.Contradiction = new(policy.SelectsPod(name))
	}
	return err
}

// anyWithLabels looks for an object with all of the given labels in a list that other checks share.
func (c *checks) anyWithLabels(ctx context.Context, query cluster.Query, terms []object.Label) (name string, found bool, err error) {
	var listed *byLabel
	var validUntil time.Time
	if listed, validUntil, err = c.labelled.Get(ctx, query, c.verdict.Since); err != nil {
		return "", false, err
	}
	c.result.LimitTo(validUntil)
	name, found = listed.match(terms)
	if !found && listed.incomplete { // guard: many-labels
		query.Labels = selectorText(terms)
		return c.cluster.Any(ctx, query)
	}
	return name, found, nil
}

func (c *checks) backends(ctx context.Context) error {
	for _, key := range c.verdict.Checks.IdleBackends {
		query := cluster.Named(key)
		query.Metadata = false
		services, _, err := c.list(ctx, query)
		if err != nil {
			return err
		}
		endpointSlices, validUntil, err := c.listKeepers(ctx, cluster.Query{Kind: kinds.EndpointSlice})
		if err != nil {
			return err
		}
		c.result.LimitTo(validUntil)
		_, hasEndpoint := policy.Serving(&object.Object{Key: key}, endpointSlices)
		if service := services.Get(key); hasEndpoint || (service != nil && service.AlwaysInUse) {
			c.result.Contradiction = new(policy.BackendServes(key.Name))
			return nil
		}
	}
	return nil
}
