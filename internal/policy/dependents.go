package policy

import (
	"cmp"
	"fmt"
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Descendants returns what o owns, directly or through other objects, sorted by kind and name.
func Descendants(o *object.Object, facts Facts) (all []*object.Object) {
	seen, owners := map[*object.Object]bool{o: true}, []*object.Object{o}
	for range object.MaxOwnerDepth {
		known := len(all)
		for _, owner := range owners {
			for owned := range facts.Owned(owner) {
				if !seen[owned] {
					seen[owned], all = true, append(all, owned)
				}
			}
		}
		owners = all[known:]
	}
	slices.SortFunc(all, func(a, b *object.Object) int {
		return cmp.Or(cmp.Compare(a.Kind.Real().Name, b.Kind.Real().Name), cmp.Compare(a.Name, b.Name))
	})
	return all
}

// maxKeptOfPods bounds the work for each workload.
const maxKeptOfPods = 1000

// unlessDependentKept keeps a workload with which a marked object would go.
func (e evaluation) unlessDependentKept(v Verdict) Verdict {
	owned := Descendants(e.o, e.facts)
	if i := slices.IndexFunc(owned, e.keepsItsOwner); i >= 0 { // guard: dependent-kept
		return WouldTake(owned[i])
	}
	for kept := range e.facts.MarkedAndOwnedByPods(e.o.Namespace) {
		if len(v.Checks.KeptOfPods) == maxKeptOfPods {
			return keep(DependentKept, "The Pods of its namespace own over %d marked objects, which is more than gleaner checks.", maxKeptOfPods)
		}
		if e.keepsItsOwner(kept) && e.Dependents.Has(kinds.KeptPod) {
			v.Checks.KeptOfPods = append(v.Checks.KeptOfPods, kept)
		}
	}
	if v.Checks.KeptOfPods != nil {
		v.Checks.Owners = append(owned, e.o)
	}
	return v
}

// WouldTake is the verdict on a workload with which a marked object would go.
func WouldTake(kept *object.Object) Verdict {
	return keep(DependentKept, "Kubernetes would delete %s with it, which is marked %s.", kept.Ref(), object.KeepMark)
}

func (r *Rules) keepsItsOwner(o *object.Object) bool {
	canKeep := o.Kind == kinds.OwnedClaim || o.Kind == kinds.KeptPod || (o.Kind.Real() == kinds.Service && r.Dependents.Has(kinds.OwnedService))
	return canKeep && o.Marks().Protects() && !o.Terminating
}

// GoesWith returns the Services and claims that Kubernetes will delete with a workload, because they have no other owner.
func GoesWith(workload *object.Object, facts Facts) (along []*object.Object) {
	forecast := Forecast{Facts: facts, known: map[*object.Object]*Fate{}, Current: func(o *object.Object) (Verdict, Memory) {
		if o == workload {
			return Verdict{Action: Delete}, Memory{}
		}
		return Verdict{}, Memory{}
	}}
	for _, o := range Descendants(workload, facts) {
		if (o.Kind.Real() == kinds.Service || o.Kind == kinds.OwnedClaim) && !o.Terminating && forecast.Follow(o).Follows != nil {
			along = append(along, o)
		}
	}
	return along
}

// MarkAndOwner says what a keep mark is worth on an object that has an owner. It is empty for any other object.
func (r *Rules) MarkAndOwner(o *object.Object, facts Facts) string {
	if !o.Marks().Keep || len(o.Owners()) == 0 {
		return ""
	}
	owner := fmt.Sprintf("%.80q", o.Owners()[0].Type.Kind+"/"+o.Owners()[0].Name)
	isFollowed := facts.Owner(o.Namespace, o.Owners()[0]) != nil || (o.Owners()[0].IsPod() && r.Dependents.Has(kinds.KeptPod))
	for _, kind := range r.Dependents.With(kinds.Service) {
		if viewed := facts.Get(object.Key{Kind: kind, Namespace: o.Namespace, Name: o.Name}); viewed != nil && viewed.UID == o.UID && r.keepsItsOwner(viewed) && isFollowed {
			return "Its mark also keeps gleaner from deleting the workload that owns it. If anything else deletes " + owner + ", it goes with that owner all the same."
		}
	}
	return "Its mark does not keep its owner " + owner + ". It goes with that owner all the same."
}
