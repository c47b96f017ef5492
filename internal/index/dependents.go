package index

import (
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Dependents visits the keys of the other objects whose verdict can change when o is added, changed or removed.
// restartGrace is whether such a change restarts that object's grace period.
func (x *Index) Dependents(o *object.Object, visit func(key object.Key, restartGrace bool)) {
	visitLinked := func(target object.Key, relation object.Relation) {
		for dependent := range x.Linked(target, relation) {
			visit(dependent.Key, true)
		}
	}
	x.visitOwners(o, 0, func(owner object.Key) { visit(owner, false) }) // guard: owner-follows-its-dependents
	visitLinked(o.Key, object.BelongsTo)
	visitLinked(o.Key, object.OwnedBy)
	visitLinked(o.Key, object.Subdomain)
	visitLinked(object.Key{Kind: o.Kind, Namespace: o.Namespace, Name: string(o.UID)}, object.BelongsToUID)
	for _, l := range o.Links {
		switch {
		case l.Relation == object.Uses && l.Name == object.AnyName:
			for other := range x.In(o.Namespace) {
				if other.Kind.Rule == kinds.CompanionRule {
					visit(other.Key, true)
				}
			}
		case l.Relation == object.Uses, l.Relation == object.Subdomain:
			visit(o.Target(l), true)
			visitLinked(o.Target(l), object.Backs)
		case l.Relation == object.HasLabel:
			visitLinked(o.Target(l), object.BelongsToLabel)
		case l.Relation == object.RunsFor:
			// The fingerprint of a stuck Job covers its Pods.
			visit(o.Target(l), false)
		case o.Kind.Rule == kinds.EndpointSliceRule:
			// The Service's fingerprint covers its EndpointSlices, so it restarts the grace period if the change matters.
			visit(o.Target(l), false)
		}
	}
}
