package index

import (
	"iter"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// This file holds the edges along which Kubernetes deletes. Besides owner references there are three: a
// Service takes its EndpointSlices, a ServiceAccount takes its token Secrets, and a claim takes its volume
// unless that volume is retained. A Namespace takes all that is in it, but does not count as an owner.

// Dependents yields, in no order, the objects that Kubernetes deletes after o unless they have other owners.
func (x *Index) Dependents(o *object.Object) iter.Seq[*object.Object] {
	return func(yield func(*object.Object) bool) { x.eachDependent(o, yield) }
}

func (x *Index) eachDependent(o *object.Object, yield func(*object.Object) bool) {
	if !x.in(o.Namespace).owned.each(object.HashUID(o.UID()), yield) {
		return
	}
	switch o.Kind {
	case kinds.Service:
		x.eachLinked(o.Key, object.BelongsTo, func(slice *object.Object) bool {
			return x.builtInOwner(slice) != o || yield(slice)
		})
	case kinds.ServiceAccount:
		x.eachLinked(o.Key, object.TokenOf, yield)
	case kinds.PVC:
		if volume := x.VolumeOf(o); volume != nil && volume.NotRetained() {
			yield(volume)
		}
	}
}

// Contents yields, in no order, the objects that Kubernetes deletes with a Namespace.
func (x *Index) Contents(namespace *object.Object) iter.Seq[*object.Object] {
	return func(yield func(*object.Object) bool) {
		for o := range x.In(namespace.Name) {
			outlivesIt := o.Kind == kinds.Namespace || (o.Kind == kinds.PV && !o.NotRetained())
			if !outlivesIt && !yield(o) {
				return
			}
		}
	}
}

// VolumeOf returns the volume that a claim is bound to, or that is reserved for it. It returns nil if there is none.
func (x *Index) VolumeOf(claim *object.Object) *object.Object {
	if claim.Volume() != "" {
		return x.volumes.Get(claim.Volume())
	}
	for volume := range x.Linked(claim.Key, object.Backs) {
		return volume
	}
	return nil
}

// builtInOwner returns the object that o goes with by one of the three other edges, or nil.
func (x *Index) builtInOwner(o *object.Object) *object.Object {
	if o.NotRetained() {
		for claim := range x.Linked(object.Key{Kind: kinds.PV, Name: o.Name}, object.BoundTo) {
			return claim
		}
	}
	for _, l := range o.Links {
		switch {
		case l.Relation == object.TokenOf:
			return x.Get(o.Target(l))
		case o.Kind == kinds.EndpointSlice && l.UID != "":
			return x.ByUID(kinds.Service, o.Namespace, l.UID)
		}
	}
	return nil
}

// Owner returns the object that an owner reference names, or nil.
func (x *Index) Owner(namespace string, owner object.Owner) *object.Object {
	for _, objects := range x.in(namespace).objects {
		if o := objects.Get(owner.Name); o != nil && o.UID() == owner.UID {
			return o
		}
	}
	return nil
}

// Owners returns the cached objects of which o is a dependent.
func (x *Index) Owners(o *object.Object) (owners []*object.Object) {
	for _, reference := range o.Owners() {
		if owner := x.Owner(o.Namespace, reference); owner != nil {
			owners = append(owners, owner)
		}
	}
	if owner := x.builtInOwner(o); owner != nil {
		owners = append(owners, owner)
	}
	return owners
}

// Ancestors returns o's cached owners, and theirs, the nearest first. The API server allows owners to form a circle.
func (x *Index) Ancestors(o *object.Object) (ancestors []*object.Object) {
	seen := map[*object.Object]bool{o: true}
	for i, next := 0, o; ; i++ {
		for _, owner := range x.Owners(next) {
			if !seen[owner] {
				seen[owner], ancestors = true, append(ancestors, owner)
			}
		}
		if i == len(ancestors) {
			return ancestors
		}
		next = ancestors[i]
	}
}

// CascadesFrom returns the owners after which Kubernetes deletes o, given which objects go.
// It returns none if o would stay. The garbage collector deletes an object only once all of its owners are gone.
func (x *Index) CascadesFrom(o *object.Object, goes func(*object.Object) bool) []*object.Object {
	if owner := x.builtInOwner(o); owner != nil && goes(owner) {
		return []*object.Object{owner}
	}
	var owners []*object.Object
	for _, reference := range o.Owners() {
		owner := x.Owner(o.Namespace, reference)
		if owner == nil || !goes(owner) {
			return nil
		}
		owners = append(owners, owner)
	}
	return owners
}
