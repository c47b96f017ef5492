package kinds

import (
	"cmp"
	"slices"
)

// Features are the flags that change what a kind needs.
type Features struct {
	// Kinds is what may be deleted.
	Kinds                                                            Set
	Funnel, Adopt, MissingServiceTTL, Stuck, Notice, Archive, PodTTL bool
	SidecarTTL, SupersededTTL                                        bool
	// Links holds the rules of --link, and those of the Conventions.
	Links       []LinkRule
	Conventions []*Convention
	// Guards holds the kinds of --guard-kinds, and those that are always guarded.
	Guards Set
	// AllowsOwners is whether --allow-owner names any kind.
	AllowsOwners bool
}

// Either returns features that watch all that either of two would.
func (on Features) Either(other Features) Features {
	return Features{
		Kinds: on.Kinds.With(other.Kinds...), Guards: on.Guards.With(other.Guards...),
		Links: slices.Concat(on.Links, other.Links), Funnel: on.Funnel || other.Funnel,
		MissingServiceTTL: on.MissingServiceTTL || other.MissingServiceTTL, Stuck: on.Stuck || other.Stuck,
		Archive: on.Archive || other.Archive, PodTTL: on.PodTTL || other.PodTTL,
		SidecarTTL: on.SidecarTTL || other.SidecarTTL,
	}
}

// FollowsPods reports whether a feature acts on the Pods of workloads, even if Pod is not one of Kinds.
func (on Features) FollowsPods() bool {
	return (on.Archive || on.PodTTL) && slices.ContainsFunc(on.Kinds, (*Kind).IsWorkload)
}

// Deletable returns the kinds whose objects can get a verdict.
func (on Features) Deletable() Set {
	if on.PodTTL {
		return on.Evaluated()
	}
	return on.Kinds
}

// Evaluated returns the kinds whose objects are evaluated when they change.
func (on Features) Evaluated() Set {
	if on.FollowsPods() {
		return on.Kinds.With(Pod)
	}
	return on.Kinds
}

// IsParent reports whether a link or a convention ties an enabled kind to objects of kind k.
func (on Features) IsParent(k *Kind) bool {
	ties := func(r LinkRule) bool { return r.Parent.Has(k) && slices.ContainsFunc(on.Kinds, r.AppliesTo) }
	return slices.ContainsFunc(on.Links, ties)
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
	// Optional is whether gleaner starts without the permission. It then deletes nothing that needs it.
	// The chart grants it all the same.
	Optional bool
}

// Purpose says what the objects of a needed kind are to the object that may be deleted. Most needs state none.
type Purpose uint8

// The purposes.
const (
	// AsNamespace is its Namespace, whose labels and annotations apply to it.
	AsNamespace Purpose = iota + 1
	// asKeeper is its parent, its owner, or a workload or RoleBinding that could use it.
	asKeeper
	// asSubdomain is the Service that gives a Job's Pods their DNS names, and so keeps that Job.
	asSubdomain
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
		needs = append(needs, Need{Kind: SparkApplication(), Verb: "list", Optional: true})
	case k == Namespace:
		// An object of any kind can have a mark that keeps its Namespace.
		needs = append(needs, Need{Kind: everything, Verb: "list", Optional: true})
	case k.Category == ExpiryCategory:
		// A claim keeps its owner from going by maxAge, whatever --guard-kinds says.
		needs = append(needs, Need{Kind: PVC, Cache: Cached}) // guard: expiry-sees-claims
		if k != StatefulSet {
			// A Deployment owns its Pods through these, and so does many a custom kind, such as a Rollout.
			needs = append(needs, Need{Kind: ReplicaSet, Cache: Cached})
		}
	case k.Category == ServiceCategory:
		needs = append(needs, serviceNeeds(on)...)
	case k.Category == EndpointSliceCategory:
		needs = append(needs, parent(Service))
	case k.Category == CompanionCategory:
		needs = append(needs, parent(Job))
		if k.Companion.BelongsTo != nil {
			needs = append(needs, parent(k.Companion.BelongsTo))
		}
	}
	for _, user := range on.UsersOf(k) {
		need := Need{Kind: user, Cache: Cached, Optional: true}
		if user == RoleBinding || (user.IsWorkload() && user != Pod) {
			need.As = asKeeper
		}
		needs = append(needs, need)
	}
	needs = slices.Concat(needs, on.linkNeeds(k), on.guardNeeds(k), on.archiveNeeds(k), on.podTTLNeeds(k))
	if on.Notice && k.GetsNotice() {
		needs = append(needs, Need{Kind: k, Verb: "patch", SkippedInDryRun: true})
	}
	needs = append(needs, Need{Kind: k, Verb: "delete", SkippedInDryRun: true})
	if k.Restorable() {
		// The manifest is read before the DELETE.
		needs = append(needs, Need{Kind: k, Verb: "get", SkippedInDryRun: true})
	}
	return needs
}

func parent(kind *Kind) Need { return Need{Kind: kind, As: asKeeper, Cache: Cached, Verb: "get"} }

func jobNeeds(on Features) Needs {
	// A missing Service is always reported. It must be verified only if it gets the Job deleted.
	needs := Needs{{Kind: Service, As: asSubdomain, Cache: CachedIfWatched}}
	if on.MissingServiceTTL {
		needs = Needs{{Kind: Service, As: asSubdomain, Cache: Cached, Verb: "get"}}
	}
	if on.Stuck || on.SidecarTTL {
		needs = append(needs, Need{Kind: Pod, Cache: Cached, Verb: "list"})
	}
	if on.Funnel {
		// An executor Job belongs to a worker Job.
		needs = append(needs, parent(Job))
	}
	return needs
}

func serviceNeeds(on Features) Needs {
	needs := Needs{parent(Job), {Kind: EndpointSlice, Cache: Cached}, {Kind: Pod, Verb: "list"}}
	for _, owner := range on.Kinds.Where((*Kind).HasCleanPodPolicy) {
		needs = append(needs, Need{Kind: owner, As: asKeeper, Cache: Cached, Verb: "list"}) // guard: owner-cache
	}
	if on.Adopt {
		needs = append(needs, Need{Kind: Service, Verb: "patch", SkippedInDryRun: true})
	}
	return needs
}

func (n Needs) where(test func(Need) bool) (found Set) {
	for _, need := range n {
		if test(need) {
			found = found.With(need.Kind)
		}
	}
	return found
}

// Keepers returns the watched kinds of an orphan's parents, and of the workloads and RoleBindings that could use it.
// Only a watch shows that one of those has come and gone.
func (n Needs) Keepers() Set {
	return n.where(func(need Need) bool { return need.Cache == Cached && (need.As == asKeeper || need.As == asSubdomain) })
}

// Kinds returns the kinds that are needed with the given caching.
func (n Needs) Kinds(cache Caching) Set {
	return n.where(func(need Need) bool { return need.Cache == cache })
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

// RequiredFor returns the watched kinds without which the given kinds get no verdicts at all.
// The other watched kinds are only guards.
func (on Features) RequiredFor(evaluated Set) (required Set) {
	isRequired := func(need Need) bool { return need.Cache == Cached && !need.Optional }
	for _, k := range evaluated {
		required = required.With(k.Needs(on).where(isRequired)...)
	}
	return required
}

// WatchedOnlyAsGuards returns the watched kinds without whose permissions every enabled kind still gets its verdicts.
func (on Features) WatchedOnlyAsGuards() Set {
	return on.Watched().Without(on.RequiredFor(on.Kinds)...)
}

// InListOrder sorts the set so that each kind comes before the kinds whose objects can keep its objects, as a Job keeps
// its Service. If a Job and its Service are created between two lists, the Service then never looks like an orphan.
func (s Set) InListOrder(on Features) Set {
	rank, keepers := map[*Kind]int{}, map[*Kind]Set{}
	for _, k := range on.Kinds {
		keepers[k] = k.Needs(on).where(func(need Need) bool { return need.As == asKeeper && need.Kind != k })
	}
	// A rank must exceed those of all kinds that depend on it, even indirectly. Each round carries them one step further.
	for range on.Kinds {
		for k, ofKind := range keepers {
			for _, keeper := range ofKind {
				rank[keeper] = max(rank[keeper], rank[k]+1)
			}
		}
	}
	return slices.SortedStableFunc(slices.Values(s), func(a, b *Kind) int { return cmp.Compare(rank[a], rank[b]) })
}

func (on Features) archiveNeeds(k *Kind) Needs {
	if k.Category == ExpiryCategory {
		// Its Jobs are archived even if Jobs are not deleted by themselves.
		k = Job
	}
	if !on.Archive || !k.IsWorkload() {
		return nil
	}
	return Needs{
		{Kind: k, Verb: "get", SkippedInDryRun: true},
		{Kind: Pod, Verb: "list", SkippedInDryRun: true},
		{Kind: Pod, Verb: "get", SkippedInDryRun: true},
		{Kind: podLog, Verb: "get", SkippedInDryRun: true},
		// Without this watch, logs are read only once their workload has finished.
		{Kind: Pod, Cache: Cached, Optional: true},
	}
}

// podTTLNeeds watches claims whatever --guard-kinds says, because a Pod that owns one stays.
func (on Features) podTTLNeeds(k *Kind) Needs {
	if !on.PodTTL || !k.IsWorkload() {
		return nil
	}
	return Needs{{Kind: Pod, Cache: Cached, Verb: "delete", SkippedInDryRun: true}, {Kind: PVC, Cache: Cached}}
}
