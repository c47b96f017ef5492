package index

import (
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Neighbours visits the keys whose verdict a change to o can alter, besides its own.
// restart is whether the change restarts that key's clock.
func (x *Index) Neighbours(o *object.Object, visit func(key object.Key, restart bool)) {
	linked := func(target object.Key, relation object.Relation) {
		for dependent := range x.Linked(target, relation) {
			visit(dependent.Key, true)
		}
	}
	linked(o.Key, object.BelongsTo)
	linked(o.Key, object.OwnedBy)
	linked(object.Key{Kind: o.Kind, Namespace: o.Namespace, Name: string(o.UID)}, object.BelongsToUID)
	if o.Kind == kinds.Service {
		// A Job's verdict reads whether its subdomain has a Service.
		linked(o.Key, object.Uses)
	}
	for _, l := range o.Links {
		switch {
		case l.Relation == object.Uses:
			visit(o.Target(l), true)
			linked(o.Target(l), object.Backs)
		case o.Kind == kinds.EndpointSlice:
			// The Service's fingerprint covers its slices.
			visit(o.Target(l), false)
		}
	}
}
