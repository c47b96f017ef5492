package policy

import (
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// companion judges what a launcher makes beside a Job: its ConfigMaps, Secrets, identity and storage.
func (j judgement) companion() Verdict {
	o, parents := j.o, j.parents()
	switch {
	case !slices.ContainsFunc(parents, isJob):
		return keep(NoJobLink, "Its labels, name and claim do not tie it to a Job.")
	case len(o.Owners()) > 0:
		return owned(o.Owners()[0])
	case o.Marks().Managed != "":
		return managed(o.Marks().Managed)
	}
	if parent := j.existing(parents); parent != nil {
		return Exists(parent)
	}
	switch {
	case o.Kind == kinds.Volume && !o.Retained:
		return keep(NotRetained, "Its reclaim policy is not Retain, so it is Kubernetes' to remove.")
	case o.BindsOthers:
		return keep(InUse, "It binds ServiceAccounts whose Pods gleaner does not check.")
	}
	needed := []object.Key{o.Key}
	if o.Kind == kinds.RoleBinding || o.Kind == kinds.Volume {
		needed = nil
		for _, l := range o.Links {
			if l.Relation == object.Backs {
				needed = append(needed, o.Target(l))
			}
		}
	}
	for _, key := range needed {
		if v, used := Used(key, j.facts); used {
			return v
		}
	}
	v := j.orphan(JobGone, parents, "")
	if v.Pending() {
		v.Confirm.Unused = needed
	}
	return v
}

func isJob(l object.Link) bool { return l.Kind == kinds.Job }

// Used returns the verdict on an object that is needed for as long as target is used, if it is.
func Used(target object.Key, facts Facts) (Verdict, bool) {
	for user := range facts.Linked(target, object.Uses) {
		return keep(InUse, "%s %.80q uses %s %.80q.", user.Kind.Kind, user.Name, target.Kind.Kind, target.Name), true
	}
	return Verdict{}, false
}
