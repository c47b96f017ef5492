package policy

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// This file holds what the objects above a workload ask of it: the owners that --allow-owner names, and theirs.

func (s *Settings) allows(owner schema.GroupKind) bool {
	return slices.ContainsFunc(s.AllowOwners, func(allowed schema.GroupKind) bool { return isOwnerKind(allowed, owner) })
}

// isOwnerKind ignores letter case, and takes a plural too.
func isOwnerKind(typed, owner schema.GroupKind) bool {
	return strings.EqualFold(typed.Group, owner.Group) &&
		(strings.EqualFold(typed.Kind, owner.Kind) || strings.EqualFold(typed.Kind, owner.Kind+"s"))
}

// mayGoWithOwner reports whether a workload can go with an owner, whatever keepLast says.
func (r *Policy) mayGoWithOwner(o, namespace *object.Object) bool {
	s, _ := r.SettingsOf(o, namespace)
	return slices.ContainsFunc(o.Owners(), func(owner object.Owner) bool {
		return !s.allows(owner.Type()) || owner.Is(kinds.Pod) || slices.ContainsFunc(r.Kinds, owner.Is)
	})
}

// keptByOwner is for an object whose owners are all allowed.
func (e evaluation) keptByOwner() (Verdict, bool) {
	if len(e.o.Owners()) == 0 {
		return Verdict{}, false
	}
	var unread []*object.Object
	for _, owner := range e.facts.Ancestors(e.o) {
		if v, marked := MarkedOwner(e.o, owner); marked { // guard: owner-marked
			return v, true
		}
		switch {
		case !owner.Kind.IsWorkload() || owner.Kind == kinds.Pod:
		case owner.Unread:
			unread = append(unread, owner)
		case owner.MayStillRun(): // guard: owner-unfinished
			return PartOf(owner.Ref()), true
		}
	}
	if unread != nil {
		v := awaitingRead(unread)
		v.Reason = Held
		return v, true
	}
	return Verdict{}, false
}

// MarkedOwner reports whether a mark on owner keeps the workload o. If it does, MarkedOwner returns that verdict.
func MarkedOwner(o, owner *object.Object) (Verdict, bool) {
	switch marks := owner.Marks(); {
	case marks.Keep:
		return keep(KeepMark, "Its owner %s is marked %s.", owner.Ref(), object.KeepMark), true
	case marks.Bad != "" && (!marks.OnlyTTLIsBad || !o.Marks().TTL.Set):
		return keep(BadMark, "Its owner %s has %s.", owner.Ref(), marks.Bad), true
	}
	return Verdict{}, false
}

// PartOf is the verdict on a workload whose owner is a workload that is not known to be over.
func PartOf(owner string) Verdict {
	return keep(Held, "It is part of %s, which is unfinished or held, and might run it again.", owner)
}

// checkingOwners adds a live check for each owner that is not cached.
func (e evaluation) checkingOwners(v Verdict) Verdict {
	for _, owner := range e.o.Owners() {
		if e.facts.Owner(e.o.Namespace, owner) == nil {
			v = v.checking(OwnerUnmarked{owner})
		}
	}
	return v
}

// runningTask returns the unfinished Job that has yet to read o as one of its steps, or nil.
func (e evaluation) runningTask(o *object.Object) *object.Object {
	for _, key := range o.Targets(object.StepOf) {
		if task := e.facts.Get(key); task != nil && task.Finish == nil && !e.gone(key) {
			return task
		}
	}
	return nil
}
