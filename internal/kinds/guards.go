package kinds

import "slices"

// Kubernetes deletes an object together with its owner, whatever --kinds says. So gleaner
// watches the guarded kinds too, and decides on an object together with all that it owns.

// RayCluster stands between a RayJob and its Pods, and by default goes on running after the job.
var RayCluster = kubernetesKind(Kind{Kind: "RayCluster", Group: "ray.io", CRD: true})

// innerWorkloads maps a workload to the kind that each of its runs owns.
var innerWorkloads = map[string]string{
	"pipelineruns.tekton.dev":        "taskruns.tekton.dev",
	"trainjobs.trainer.kubeflow.org": "jobsets.jobset.x-k8s.io",
}

// DefaultGuards is what gleaner looks for in a cascade if --guard-kinds is not given.
func DefaultGuards() Set { return Set{Pod, Service, PVC, PV, ConfigMap, Secret} }

// AlwaysGuarded returns the kinds that count in a cascade whatever --guard-kinds says. s must hold every known kind.
func (s Set) AlwaysGuarded() Set {
	guarded := Set{Job, RayCluster}.With(templates...)
	for _, builtin := range customWorkloads() {
		guarded = guarded.With(s.versionsOf(builtin)...)
	}
	// A kind file may describe one of these resources itself.
	return guarded.Where(func(k *Kind) bool { return s.Has(k) || !slices.ContainsFunc(s, k.SameResource) })
}

// IsGuarded reports whether gleaner looks for objects of the kind in a cascade.
func (on Features) IsGuarded(k *Kind) bool { return on.Guards.Has(k) || on.Kinds.Has(k) }

// HasCascade is false only for an EndpointSlice, which Kubernetes' own controller deletes and creates all the time.
func (k *Kind) HasCascade() bool { return k.Category != EndpointSliceCategory }

// CreatesPodsForEver is true of Deployments and the like, which never finish.
func (k *Kind) CreatesPodsForEver() bool {
	return (k.Group == "apps" || k.Group == "batch") && slices.ContainsFunc(templates, k.SameResource)
}

// UsesAcrossNamespaces is true of the kinds that can wait for a Job, or clone a claim, in another namespace.
func (k *Kind) UsesAcrossNamespaces() bool { return k == PVC || k.CreatesPodsForEver() }

// OnlyMetadata reports whether a workload kind's watch leaves out the spec and the status, which can be very large.
// That is so for a custom kind that is off, unless every run of an enabled kind owns some.
// Such an object is read when a verdict needs it.
func (on Features) OnlyMetadata(k *Kind) bool {
	return k.Workload != nil && !slices.ContainsFunc(on.Kinds, func(enabled *Kind) bool {
		return enabled == k || (enabled.CRD && innerWorkloads[enabled.Qualified()] == k.Qualified())
	})
}

// UsersOf returns the kinds whose objects can keep an object of kind k by using it. Pods come last.
func (on Features) UsersOf(k *Kind) (users Set) {
	switch {
	case k == Job:
		return templates
	case k == Service:
		return templates.With(Job, EndpointSlice, Pod)
	case k.Companion == nil:
		return nil
	case k.Companion.RoutesToServices:
		return Set{Service, EndpointSlice}
	case k == PVC, k == PV:
		// A new claim can be a clone of another.
		users = Set{PVC}
	case k == Secret && on.IsGuarded(PV):
		users = Set{PV}
	}
	if k.Companion.UsedBy.Has(Pod) {
		users = users.With(on.Kinds.Where(func(other *Kind) bool { return other.Workload != nil })...)
	}
	return users.With(k.Companion.UsedBy...)
}

// guardNeeds are the watches that show an object's cascade, and what uses the objects in it.
func (on Features) guardNeeds(k *Kind) (needs Needs) {
	if !k.HasCascade() {
		return nil
	}
	guarded := on.Guards.With(on.Kinds...)
	var users Set
	for _, kind := range guarded {
		users = users.With(on.UsersOf(kind)...)
	}
	for _, kind := range guarded.With(users...) {
		needs = append(needs, Need{Kind: kind, Cache: Cached, Optional: true})
	}
	return needs
}
