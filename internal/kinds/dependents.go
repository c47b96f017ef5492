package kinds

import (
	"cmp"
	"sync"
)

// Kubernetes deletes an object together with its owner, whatever --kinds says. The kinds in this file let gleaner
// see those objects. Each is a second view of a real kind, with a watch of its own, so that no other rule reads it.

// The views of the objects whose keep mark also keeps the workload that owns them.
var (
	OwnedService = View("owned-service", Service)
	OwnedClaim   = View("owned-claim", PVC, func(k *Kind) { k.Format = Typed })
	// KeptPod holds only labelled Pods, because a watch of every Pod would cost more than all other watches together.
	KeptPod = View("kept-pod", Pod, func(k *Kind) { k.Watched = KeptObjects })
)

// ownedJob and innerWorkloads stand between a workload and its Pods.
var (
	ownedJob       = View("owned-job", Job)
	innerWorkloads = sync.OnceValue(func() map[string]*Kind {
		return map[string]*Kind{
			"pipelineruns.tekton.dev":        View("owned-taskrun", builtinWorkload("taskrun")),
			"trainjobs.trainer.kubeflow.org": View("owned-jobset", builtinWorkload("jobset")),
		}
	})
)

// View returns a kind that is never deleted, and that holds the metadata of k's objects.
func View(name string, k *Kind, changes ...func(*Kind)) *Kind {
	view := &Kind{Name: name, StandsFor: k, Kind: k.Kind, Group: k.Group, Version: k.Version, Resource: k.Resource, CRD: k.CRD, PageSize: k.PageSize}
	for _, change := range changes {
		change(view)
	}
	return view
}

// Real returns the kind that a view stands for, or else k itself.
func (k *Kind) Real() *Kind { return cmp.Or(k.StandsFor, k) }

// Dependents returns the views of what the set's workloads may own.
func (s Set) Dependents() (views Set) {
	for _, k := range s.Where(func(k *Kind) bool { return k.Rule == WorkloadRule }) {
		views = views.With(OwnedService, OwnedClaim, KeptPod)
		if k != Job {
			views = views.With(ownedJob)
		}
		if inner := innerWorkloads()[k.Qualified()]; inner != nil {
			views = views.With(inner)
		}
	}
	return views
}

func (on Features) dependentNeeds(k *Kind) (needs Needs) {
	for _, view := range (Set{k}).Dependents().Where(on.Dependents.Has) {
		if on.Kinds.Has(view.StandsFor) && view.StandsFor.Watched == AllObjects {
			view = view.StandsFor
		}
		// The archive finds some of a workload's Pods through its Jobs.
		needs = append(needs, Need{Kind: view, As: AsDependent, Cache: Cached, Optional: !on.Archive || view.Real() != Job})
	}
	return needs
}
