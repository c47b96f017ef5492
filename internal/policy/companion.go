package policy

import (
	"fmt"
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// companion evaluates what a launcher creates beside a Job: its ConfigMaps, Secrets, identity and storage.
func (e evaluation) companion() Verdict {
	o, parents := e.o, e.parents()
	switch {
	case !slices.ContainsFunc(parents, isJob):
		return keep(NoJobLink, "Its labels, name and claim do not tie it to a Job.")
	case len(o.Owners()) > 0:
		return owned(o.Owners()[0])
	case o.Marks().Managed != "":
		return managed(o.Marks().Managed)
	}
	if parent := e.existing(parents); parent != nil {
		return Exists(parent)
	}
	switch {
	case o.NotRetained: // guard: reclaim-policy
		return keep(NotRetained, "Its reclaim policy is not Retain, so it is Kubernetes' to remove.")
	case o.BindsOthers: // guard: binds-others
		return keep(InUse, "It binds ServiceAccounts whose Pods gleaner does not check.")
	}
	needed := usedAs(o)
	for _, key := range needed {
		if v, used := Used(key, e.facts); used { // guard: cached-users
			return v
		}
	}
	v := e.orphan(JobGone, parents, "")
	if v.Pending() {
		v.Checks.Unused = needed
		if o.Volume() != "" {
			// The history is then the only record of where the claim's data went.
			v.Message += fmt.Sprintf(" It is bound to PersistentVolume %q.", o.Volume())
		}
	}
	return v
}

// usedAs returns the keys by which other objects use a companion.
func usedAs(o *object.Object) (keys []object.Key) {
	if o.Kind.Companion.UsedThrough == nil {
		return []object.Key{o.Key}
	}
	for _, l := range o.Links {
		if l.Relation == object.Backs {
			keys = append(keys, o.Target(l))
		}
	}
	return keys
}

func isJob(l object.Link) bool { return l.Kind == kinds.Job }

// Used reports whether some object uses target. If one does, it returns the verdict that keeps what target needs.
func Used(target object.Key, facts Facts) (Verdict, bool) {
	for user := range facts.Linked(target, object.Uses) {
		return keep(InUse, "%s %.80q uses %s %.80q.", user.Kind.Kind, user.Name, target.Kind.Kind, target.Name), true
	}
	for user := range facts.Linked(object.Key{Kind: target.Kind, Namespace: target.Namespace, Name: object.AnyName}, object.Uses) {
		return keep(InUse, "%s %.80q refers to more %s objects, or to longer names, than gleaner keeps track of.", user.Kind.Kind, user.Name, target.Kind.Kind), true
	}
	return Verdict{}, false
}
