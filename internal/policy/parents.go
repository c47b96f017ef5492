package policy

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// parents returns the links to what the object belongs to. A parent has a link for each version of its kind.
func (e evaluation) parents() []object.Link {
	var links []object.Link
	for _, l := range e.o.Links {
		if l.Relation == object.BelongsTo || l.Relation == object.BelongsToUID || l.Relation == object.BelongsToLabel {
			links = append(links, l)
		}
	}
	return links
}

// servedParents leaves out the versions that are not being read.
func (e evaluation) servedParents() []object.Link {
	return where(e.parents(), func(l object.Link) bool { return !l.Kind.CRD || e.facts.Served(l.Kind, e.o.Namespace) })
}

// existing returns one of the linked objects that exists, in whatever state, or nil.
func (e evaluation) existing(links ...object.Link) *object.Object {
	for _, l := range links {
		var found *object.Object
		switch {
		case l.Relation == object.BelongsToUID:
			found = e.facts.ByUID(l.Kind, e.o.Namespace, types.UID(l.Name))
		case l.Relation == object.BelongsToLabel:
			found = e.use().first(e.facts.Linked(e.o.Target(l), object.HasLabel), nil)
		case l.UID != "":
			found = e.facts.ByUID(l.Kind, e.o.Namespace, l.UID)
		default:
			found = e.facts.Get(e.o.Target(l))
		}
		if found != nil && !e.gone(found.Key) {
			return found
		}
	}
	return nil
}

// Exists is the verdict on an object whose parent exists.
func Exists(parent *object.Object) Verdict {
	reason := ParentExists
	switch parent.Kind {
	case kinds.Job:
		reason = JobExists
	case kinds.Service:
		reason = ServiceExists
	case kinds.PVC:
		reason = ClaimExists
	}
	return keep(reason, "%s %q exists.", parent.Kind.Kind, parent.Name).keptBy(parent)
}

// goneReason is the reason for deleting an object whose parents are gone.
func goneReason(parents []object.Link) Reason {
	if slices.ContainsFunc(parents, func(l object.Link) bool { return l.Kind != kinds.Job && l.Kind != kinds.PVC }) {
		return ParentGone
	}
	return JobGone
}

// keptByParents keeps an object if one of its served parents exists, or if nothing shows that they are all gone.
func (e evaluation) keptByParents(served []object.Link) (v Verdict, kept bool) {
	if parent := e.existing(served...); parent != nil {
		return Exists(parent), true
	}
	if !e.o.Linking().ByRule {
		return v, false
	}
	if problem := e.o.Linking().Problem; problem != "" { // guard: label-is-no-name
		return keep(ParentUnknown, "%s.", problem), true
	}
	for _, l := range e.parents() {
		isVersion := func(other object.Link) bool { return other.Kind.SameResource(l.Kind) }
		if !slices.ContainsFunc(served, isVersion) { // guard: parent-kind-unserved
			return keep(ParentUnknown, "The API server does not serve %s at a version that gleaner reads.",
				l.Kind.Qualified()), true
		}
		if l.MustBeSeen && !wasSeen(l, e.memory.SeenParents) { // guard: parent-seen
			return keep(ParentUnknown, "gleaner has never seen a %s, so the label that names it may be wrong.",
				describe(l)), true
		}
	}
	return v, false
}

// parentID is stored. It holds no space.
func parentID(l object.Link) string { return l.Kind.Qualified() + "/" + l.Name }

func wasSeen(l object.Link, seen string) bool {
	return slices.Contains(strings.Fields(seen), parentID(l))
}

// SeenParents returns which of o's parents exist now or were seen before. It covers only
// the parents for which that matters. before is the last result for the same UID.
func SeenParents(o *object.Object, facts *index.Index, before string) string {
	var seen []string
	e := evaluation{o: o, facts: facts, gone: nothing}
	for _, l := range o.Links {
		if l.MustBeSeen && (wasSeen(l, before) || e.existing(l) != nil) {
			seen = append(seen, parentID(l))
		}
	}
	return strings.Join(slices.Compact(seen), " ")
}
