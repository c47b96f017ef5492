package index

import (
	"slices"
	"strings"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// AffectedBy visits the keys of the other objects whose verdict can change when o is added, changed or removed.
// restartGrace is whether such a change restarts that object's grace period.
func (x *Index) AffectedBy(o *object.Object, visit func(key object.Key, restartGrace bool)) {
	a := affected{x, visit}
	a.ancestorsOf(o) // guard: owner-follows-its-dependents
	a.linked(o.Key, object.BelongsTo)
	a.linked(o.Key, object.OwnedBy)
	a.linked(o.Key, object.Subdomain)
	a.linked(o.Key, object.StepOf)
	a.linked(o.Key, object.RoutesTo)
	a.linked(object.Key{Kind: o.Kind, Namespace: o.Namespace, Name: string(o.UID())}, object.BelongsToUID)
	if o.Kind == kinds.PV {
		for claim := range x.Linked(object.Key{Kind: kinds.PV, Name: o.Name}, object.BoundTo) {
			a.key(claim.Key, false)
		}
	}
	a.dependentsOf(o)
	a.selectorsOf(o)
	for _, l := range o.Links {
		a.target(o, l)
	}
}

type affected struct {
	*Index
	visit func(key object.Key, restartGrace bool)
}

// key visits an object, and all that have it in their cascades.
func (a affected) key(key object.Key, restartGrace bool) {
	a.visit(key, restartGrace)
	if o := a.Get(key); o != nil {
		a.ancestorsOf(o)
	}
}

func (a affected) ancestorsOf(o *object.Object) {
	for _, owner := range a.Ancestors(o) {
		a.visit(owner.Key, false)
	}
}

func (a affected) linked(target object.Key, relation object.Relation) {
	for o := range a.Linked(target, relation) {
		a.key(o.Key, true)
	}
}

// dependentsOf visits the workloads that o's marks and state can keep, and the other owners of what o shares.
func (a affected) dependentsOf(o *object.Object) {
	never := func(*object.Object) bool { return false }
	for dependent := range a.Dependents(o) {
		if len(dependent.Owners()) > 1 {
			a.ancestorsOf(dependent)
		}
		if !dependent.Kind.IsWorkload() || dependent.Kind == kinds.Pod {
			continue
		}
		for _, below := range append(a.Cascade(dependent, Outlook{Gone: never, Stays: never}).Members, dependent) {
			if below.Kind.IsWorkload() && below.Kind != kinds.Pod {
				a.visit(below.Key, false)
			}
		}
	}
}

// selectorsOf visits what selects a Pod, or an object's Pod templates.
func (a affected) selectorsOf(o *object.Object) {
	visitIfItSelects := func(by *object.Object) {
		if (by.PodSelector() != nil || by.Kind == kinds.Service) && selects(by, by.Selector(), o) {
			a.key(by.Key, true)
		}
	}
	if slices.Contains(o.LabelHashes(), object.UnknownLabels) {
		for by := range a.In(o.Namespace) {
			visitIfItSelects(by)
		}
		return
	}
	for _, hash := range o.LabelHashes() {
		for by := range a.in(o.Namespace).selecting.all(hash) {
			visitIfItSelects(by)
		}
	}
}

func (a affected) target(o *object.Object, l object.Link) {
	target := o.Target(l)
	switch l.Relation {
	case object.Uses, object.UsesElsewhere, object.Subdomain, object.Awaits:
		prefix, isPattern := strings.CutSuffix(target.Name, object.AnyName)
		if !isPattern {
			a.used(target)
			return
		}
		for other := range a.OfKind(target.Kind, target.Namespace) {
			if strings.HasPrefix(other.Name, prefix) {
				a.used(other.Key)
			}
		}
		a.backers(target)
	case object.HasLabel:
		a.linked(target, object.BelongsToLabel)
	case object.SucceededRunOf:
		for failed := range a.Linked(target, object.FailedRunOf) {
			a.visit(failed.Key, false)
		}
	case object.RunsFor:
		// The fingerprint of a stuck Job covers its Pods.
		a.visit(target, false)
	case object.BelongsTo, object.Serves:
		// The Service's fingerprint covers its EndpointSlices, so it restarts the grace period if the change matters.
		switch o.Kind {
		case kinds.EndpointSlice:
			a.key(target, false)
			a.linked(target, object.RoutesTo)
		case kinds.PV:
			a.key(target, false)
		}
	default:
	}
}

func (a affected) used(target object.Key) {
	a.key(target, true)
	a.linked(target, object.Backs)
}

// backers visits all that could stay because of some object of the target's kind, which need not be cached.
func (a affected) backers(target object.Key) {
	for kind, objects := range a.in(target.Namespace).objects {
		if kind.Companion != nil && kind.Companion.UsedThrough == target.Kind {
			for o := range objects.All() {
				a.key(o.Key, true)
			}
		}
	}
}
