package policy

import (
	"fmt"
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// companion evaluates what a launcher creates beside a workload: its configuration, identity, storage and network objects.
func (e evaluation) companion() Verdict {
	o, parents := e.o, e.servedParents()
	switch {
	case o.Namespace == "" || (!slices.ContainsFunc(parents, isJob) && !o.Linking().ByRule):
		return keep(NoJobLink, "Its labels, name and claim do not tie it to a Job.")
	case len(o.Owners()) > 0:
		return owned(o.Owners()[0])
	case o.Marks().Managed != "":
		return managed(o.Marks().Managed)
	}
	if parent := e.existing(parents); parent != nil {
		return Exists(parent)
	}
	if v, unknown := e.unknownParent(); unknown {
		return v
	}
	if v, needed := e.stillNeeded(); needed {
		return v
	}
	v := e.orphan(goneReason(parents), parents, "")
	if !v.Pending() {
		return v
	}
	v.Checks.Unused, v.Checks.IdleBackends = usedAs(o), targets(o, object.RoutesTo)
	v.Checks.Selector, v.Checks.PodSelector = o.Selector(), o.PodSelector()
	if o.Volume() != "" {
		// The history is then the only record of where the claim's data went.
		v.Message += fmt.Sprintf(" It is bound to PersistentVolume %q.", o.Volume())
	}
	return v
}

// stillNeeded keeps a companion whose parents are gone, if the caches show a reason to.
func (e evaluation) stillNeeded() (Verdict, bool) {
	switch {
	case e.o.NotRetained: // guard: reclaim-policy
		return keep(NotRetained, "Its reclaim policy is not Retain, so it is Kubernetes' to remove."), true
	case e.o.BindsOthers(): // guard: binds-others
		return keep(InUse, "It binds ServiceAccounts whose Pods gleaner does not check."), true
	case e.o.AlwaysInUse && e.o.Kind.Companion.SelectsPods:
		return keep(InUse, "Its selector applies to the whole namespace, or is too long to check."), true
	case e.o.AlwaysInUse:
		return keep(InUse, "It has a backend that is not a Service, or too many backends to check."), true
	}
	for _, key := range usedAs(e.o) {
		if v, used := Used(key, e.facts); used { // guard: cached-users
			return v, true
		}
	}
	return Verdict{}, false
}

// MatchesTemplate is the verdict on a companion whose selector matches the Pod template of user.
func MatchesTemplate(user *object.Object) Verdict {
	return keep(InUse, "Its selector matches the Pod template of %s %q.", user.Kind.Kind, user.Name)
}

// BackendServes is the verdict on an Ingress whose backend can answer.
func BackendServes(service string) Verdict {
	return keep(InUse, "Its backend Service %q has an endpoint, or an external name.", service)
}

// usedAs returns the keys by which other objects use a companion.
func usedAs(o *object.Object) []object.Key {
	if o.Kind.Companion.UsedThrough == nil {
		return []object.Key{o.Key}
	}
	return targets(o, object.Backs)
}

func targets(o *object.Object, relation object.Relation) (keys []object.Key) {
	for _, l := range o.Links {
		if l.Relation == relation {
			keys = append(keys, o.Target(l))
		}
	}
	return keys
}

func isJob(l object.Link) bool { return l.Kind == kinds.Job }

// Used reports whether some object uses target. If one does, it returns the verdict that keeps what target needs.
func Used(target object.Key, facts Facts) (Verdict, bool) {
	for _, name := range []string{target.Name, object.AnyOrdinal(target.Name)} {
		for user := range facts.Linked(object.Key{Kind: target.Kind, Namespace: target.Namespace, Name: name}, object.Uses) {
			return keep(InUse, "%s %.80q uses %s %.80q.", user.Kind.Kind, user.Name, target.Kind.Kind, target.Name).keptBy(user), true
		}
	}
	for user := range facts.Linked(object.Key{Kind: target.Kind, Namespace: target.Namespace, Name: object.AnyName}, object.Uses) {
		return keep(InUse, "%s %.80q may use any %s: it takes a name from a parameter, or has more or longer names than gleaner keeps track of.", user.Kind.Kind, user.Name, target.Kind.Kind), true
	}
	return Verdict{}, false
}
