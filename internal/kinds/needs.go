package kinds

import (
	"cmp"
	"slices"
)

// Features are the flags that change what a kind needs.
type Features struct {
	// Kinds is what may be deleted.
	Kinds                                                    Set
	Funnel, Adopt, MissingServiceTTL, Stuck, Notice, Archive bool
	// Links holds the rules of --link, and those of the Conventions.
	Links       []LinkRule
	Conventions []*Convention
	// Dependents are those of Kinds.Dependents that gleaner has permission to read.
	Dependents Set
}

// Selection says which of a kind's objects are watched. A Pod that runs is cached only for a feature that needs it.
func (on Features) Selection(kind *Kind) Selection {
	podIsParent := func(r LinkRule) bool { return r.Parent.Has(Pod) && slices.ContainsFunc(on.Kinds, r.AppliesTo) }
	if kind == Pod && (on.Stuck || slices.ContainsFunc(on.Links, podIsParent)) { // guard: running-parents-are-cached
		return AllObjects
	}
	return kind.Watched
}

// OnlyAsParent reports whether a watched kind's metadata is all that the rules read.
func (on Features) OnlyAsParent(kind *Kind) bool {
	return !on.Kinds.Has(kind) && (kind.CRD || (kind == Pod && !on.Stuck))
}

// Need is one thing that gleaner must read or write in order to delete the objects of a kind.
type Need struct {
	Kind  *Kind
	As    Purpose
	Cache Caching
	// Verb is the RBAC verb of a request that is sent for a single deletion, such as its live check. It may be empty.
	Verb string
	// SkippedInDryRun is whether a dry run never sends that request.
	SkippedInDryRun bool
	// Optional is whether gleaner works without the permission for Verb. The chart grants it all the same.
	Optional bool
	// Template is whether the needed objects only describe future Pods, as a Deployment does. A list of them may be older than a list of Pods.
	Template bool
}

// Purpose says what the objects of a needed kind are to the object that may be deleted.
type Purpose uint8

// The purposes.
const (
	// AsItself is the object itself.
	AsItself Purpose = iota
	// AsNamespace is its Namespace, whose labels and annotations apply to it.
	AsNamespace
	// AsParent is an object that must be gone.
	AsParent
	// AsUser is an object that keeps it by referring to it, or by matching its selector.
	AsUser
	// AsEndpoints is an EndpointSlice of a Service.
	AsEndpoints
	// AsOwner is the owner of a Service, which may have asked for its Services to be deleted.
	AsOwner
	// AsSubdomain is the Service that gives a Job's Pods their DNS names.
	AsSubdomain
	// AsBackend is a Service to which an Ingress routes.
	AsBackend
	// AsOwnPod is a Pod of a Job.
	AsOwnPod
	// AsApplication is the SparkApplication of a driver Pod.
	AsApplication
	// AsDependent is an object that a workload may own, and that Kubernetes would delete with it.
	AsDependent
	// AsArchived is a Pod, or its log, that is archived with a workload.
	AsArchived
)

// Caching says whether a rule reads a needed kind from an informer's cache.
type Caching uint8

// The choices.
const (
	NotCached Caching = iota
	// Cached kinds are watched. No object is evaluated until their caches have synced.
	Cached
	// CachedIfWatched kinds are read if they are watched for another kind's sake, and nothing waits for them.
	CachedIfWatched
)

// Needs is a list of needs, in which a kind can appear more than once.
type Needs []Need

// Needs lists all that gleaner must read and write in order to delete objects of kind k.
// It is the only source of the watches, the live checks and the RBAC rules, the chart's included.
func (k *Kind) Needs(on Features) Needs {
	needs := Needs{{Kind: k, Cache: Cached}, {Kind: Namespace, As: AsNamespace, Cache: Cached}}
	switch {
	case k == Job:
		needs = append(needs, jobNeeds(on)...)
	case k == Pod:
		// Without this permission, the drivers of the Spark operator stay.
		needs = append(needs, Need{Kind: SparkApplication(), As: AsApplication, Verb: "list", Optional: true})
	case k.Rule == ServiceRule:
		needs = append(needs, serviceNeeds(on)...)
	case k.Rule == EndpointSliceRule:
		needs = append(needs, parent(Service, Cached))
	case k.Rule == CompanionRule:
		needs = append(needs, k.Companion.needs(on, len(on.LinksOf(k)) > 0)...)
	}
	needs = slices.Concat(needs, on.linkNeeds(k), on.dependentNeeds(k), on.archiveNeeds(k))
	if on.Notice && k.Rule == WorkloadRule {
		needs = append(needs, Need{Kind: k, Verb: "patch", SkippedInDryRun: true})
	}
	needs = append(needs, Need{Kind: k, Verb: "delete", SkippedInDryRun: true})
	if k.Restorable() {
		// Without get, the manifest is read by listing the object's name.
		needs = append(needs, Need{Kind: k, Verb: "get", SkippedInDryRun: true, Optional: true})
	}
	return needs
}

func parent(kind *Kind, cache Caching) Need {
	return Need{Kind: kind, As: AsParent, Cache: cache, Verb: "get"}
}

func jobNeeds(on Features) Needs {
	// A missing Service is always reported. It must be verified only if it gets the Job deleted.
	needs := Needs{{Kind: Service, As: AsSubdomain, Cache: CachedIfWatched}}
	if on.MissingServiceTTL {
		needs = Needs{{Kind: Service, As: AsSubdomain, Cache: Cached, Verb: "get"}}
	}
	if on.Stuck {
		needs = append(needs, Need{Kind: Pod, As: AsOwnPod, Cache: Cached, Verb: "list"})
	}
	if on.Funnel {
		// An executor Job belongs to a worker Job.
		needs = append(needs, parent(Job, Cached))
	}
	return needs
}

func serviceNeeds(on Features) Needs {
	needs := Needs{
		parent(Job, Cached),
		{Kind: EndpointSlice, As: AsEndpoints, Cache: Cached, Verb: "list"},
		{Kind: Pod, As: AsUser, Verb: "list"},
		{Kind: Job, As: AsUser, Cache: Cached, Verb: "list"},
	}
	for _, owner := range on.Kinds.Where((*Kind).HasCleanPodPolicy) {
		needs = append(needs, Need{Kind: owner, As: AsOwner, Cache: Cached, Verb: "list"}) // guard: owner-cache
	}
	if on.Adopt {
		needs = append(needs, Need{Kind: Service, Verb: "patch", SkippedInDryRun: true})
	}
	return needs
}

func (c *Companion) needs(on Features, hasLinkRule bool) Needs {
	// Another companion is cached only if it may be deleted too. If it is not, the live check still finds it.
	caching := func(kind *Kind) Caching {
		if kind.Watched == AllObjects || (kind.Watched == LabelledObjects && on.Kinds.Has(kind)) {
			return Cached
		}
		return NotCached
	}
	needs := Needs{parent(Job, Cached)}
	// The live checks list the users in this order. Pods come last, because their list must be the freshest.
	for _, user := range c.AlsoUsedBy {
		needs = append(needs, Need{Kind: user, As: AsUser, Verb: "list", Optional: !hasLinkRule, Template: true})
	}
	for _, user := range on.Kinds {
		if user.Workload != nil && len(c.AlsoUsedBy) > 0 {
			// A custom workload can be very large, so it is listed again only where data or a Pod's protection is at stake.
			needs = append(needs, Need{Kind: user, As: AsUser, Cache: Cached, Verb: map[bool]string{true: "list"}[c.HoldsData || c.SelectsPods], Template: true})
		}
	}
	if c.RoutesToServices {
		needs = append(needs, Need{Kind: Service, As: AsBackend, Verb: "list"}, Need{Kind: EndpointSlice, As: AsEndpoints, Verb: "list"})
	}
	for _, user := range c.UsedBy {
		needs = append(needs, Need{Kind: user, As: AsUser, Cache: caching(user), Verb: "list"})
	}
	if c.BelongsTo != nil {
		needs = append(needs, parent(c.BelongsTo, caching(c.BelongsTo)))
	}
	return needs
}

// As returns the needs that have the given purpose.
func (n Needs) As(purpose Purpose) Needs {
	return slices.DeleteFunc(slices.Clone(n), func(need Need) bool { return need.As != purpose })
}

// Kinds returns the kinds that are needed with the given caching.
func (n Needs) Kinds(cache Caching) (needed Set) {
	for _, need := range n {
		if need.Cache == cache {
			needed = needed.With(need.Kind)
		}
	}
	return needed
}

// Verbs returns the RBAC verbs that the need calls for.
func (n Need) Verbs(dryRun bool) (verbs []string) {
	if n.Cache == Cached {
		verbs = []string{"list", "watch"}
	}
	if n.Verb != "" && !slices.Contains(verbs, n.Verb) && (!dryRun || !n.SkippedInDryRun) {
		verbs = append(verbs, n.Verb)
	}
	return verbs
}

// Watched returns every kind that needs an informer.
func (on Features) Watched() Set {
	watched := on.Kinds
	for _, k := range on.Kinds {
		watched = watched.With(k.Needs(on).Kinds(Cached)...)
	}
	return watched
}

// InListOrder sorts the set so that each kind comes before the kinds whose objects can keep its objects, as a Job
// keeps its Service. If a Job and its Service are created between two lists, the Service then never looks like an orphan.
func (s Set) InListOrder(on Features) Set {
	rank := map[*Kind]int{}
	// A rank must exceed the ranks of all kinds that depend on it, even indirectly. Each round carries the ranks one step further.
	for range s {
		for _, k := range s {
			needs := k.Needs(on)
			for _, need := range slices.Concat(needs.As(AsParent), needs.As(AsUser)) {
				if need.Kind != k {
					rank[need.Kind] = max(rank[need.Kind], rank[k]+1)
				}
			}
		}
	}
	return slices.SortedStableFunc(slices.Values(s), func(a, b *Kind) int { return cmp.Compare(rank[a], rank[b]) })
}

func (on Features) archiveNeeds(k *Kind) Needs {
	if !on.Archive || k.Rule != WorkloadRule {
		return nil
	}
	return Needs{
		{Kind: k, Verb: "get", SkippedInDryRun: true},
		{Kind: Pod, As: AsArchived, Verb: "list", SkippedInDryRun: true},
		{Kind: Pod, As: AsArchived, Verb: "get", SkippedInDryRun: true},
		{Kind: PodLog, As: AsArchived, Verb: "get", SkippedInDryRun: true},
	}
}
