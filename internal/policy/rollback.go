package policy

import (
	"cmp"
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// unlessRolledBack distrusts a Deployment's mark if its newest ReplicaSet has no copy of it. kubectl rollout undo
// replaces the Deployment's annotations with those of an older ReplicaSet, and so can bring back an old time.
func (e evaluation) unlessRolledBack(v Verdict) Verdict {
	if e.o.Kind != kinds.Deployment || !e.o.Marks().HasTimeAsAnnotation() {
		return v
	}
	isReplicaSet := func(o *object.Object) bool { return o.Kind == kinds.ReplicaSet }
	sets := where(slices.Collect(e.facts.Dependents(e.o)), isReplicaSet)
	if len(sets) < 2 {
		return v
	}
	// Several can be the newest, because a creationTimestamp has whole seconds.
	slices.SortFunc(sets, func(a, b *object.Object) int {
		return cmp.Or(b.Created().Compare(a.Created()), cmp.Compare(a.Name, b.Name))
	})
	for _, set := range sets {
		switch copied := set.Expiry(); {
		case !v.Pending() || set.Created().Before(sets[0].Created()) || copied.Mark == e.o.Expiry().Mark:
		case copied.Mark == "": // guard: rollback-brings-mark-back
			return keep(DependentKept, "%s But its newest ReplicaSet, %s, has no such mark, so a rollback may have brought "+
				"it back. To let the Deployment go, mark that ReplicaSet too.", v.Message, set.Name).keptBy(set)
		case copied.Problem != "" || copied.Until.IsZero() || copied.Until.After(v.DeleteAt): // guard: rollback-shortens
			copied.Mark += " on its newest ReplicaSet, " + set.Name
			v = e.notBefore(v, copied)
		}
	}
	return v
}
