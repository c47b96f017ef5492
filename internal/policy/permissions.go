package policy

import (
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// missingPermission keeps an object if gleaner may not read a kind that could be in its cascade, or use any part of it.
func (e evaluation) missingPermission(members []*object.Object) (Verdict, bool) {
	if !e.facts.AnyForbidden(e.o.Namespace) {
		return Verdict{}, false
	}
	on := kinds.Features{Kinds: e.Kinds, Guards: e.Guards}
	// A volume is never owned. It matters only for a claim, whose rule says so itself.
	needed := e.Guards.With(e.Kinds...).Without(kinds.PV).With(on.UsersOf(e.o.Kind)...)
	for _, o := range members {
		if e.isGuarded(o.Kind) {
			needed = needed.With(on.UsersOf(o.Kind)...)
		}
	}
	for _, l := range e.parents() {
		needed = needed.With(l.Kind)
	}
	i := slices.IndexFunc(needed, func(k *kinds.Kind) bool {
		// No Role can grant volumes, so with --namespace a Secret does not wait for the volumes that might name it.
		return e.facts.Forbidden(k, e.o.Namespace) && (k != kinds.PV || len(e.Namespaces) == 0)
	})
	if i < 0 {
		return Verdict{}, false
	}
	wayOut := "Grant that permission."
	if kinds.DefaultGuards().Has(needed[i]) && !on.UsersOf(e.o.Kind).Has(needed[i]) {
		wayOut = "Grant that permission, or take " + needed[i].Name + " out of --guard-kinds (guardKinds)."
	}
	return keep(MissingPermission, "gleaner may not list and watch %s, and so cannot tell what this object owns, "+
		"or what is in use. %s", needed[i].Qualified(), wayOut), true
}

// OwnerUnreadable is the verdict on a workload whose allowed owner gleaner may not read.
func OwnerUnreadable(owner object.Owner, resource string) Verdict {
	v := keep(MissingPermission, "gleaner may not list %s, and so cannot tell whether its owner %s is marked. "+
		"Grant that permission.", resource, quoted(owner))
	v.Lacks = "list " + resource
	return v
}
