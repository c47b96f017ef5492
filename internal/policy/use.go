package policy

import (
	"cmp"
	"iter"

	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Use finds what uses an object. The verdict asks it about the caches, and the live check about fresh lists.
type Use struct {
	Facts *index.Index
	// Ignored is true of a user that does not count, because it goes too.
	Ignored func(object.Key) bool
	// AnyPhase lets a finished Pod use a Service that selects it.
	AnyPhase bool
}

// Of reports whether o is in use. If it is, Of returns the verdict that keeps o.
func (u Use) Of(o *object.Object) (Verdict, bool) {
	var v Verdict
	switch o.Kind.Category {
	case kinds.ServiceCategory:
		v = u.ofService(o)
	case kinds.CompanionCategory:
		v = u.ofCompanion(o)
	case kinds.WorkloadCategory:
		v = u.ofWorkload(o)
	default:
		v = u.byReference(o.Key)
	}
	return v, v.Action == Keep
}

func (u Use) ofService(service *object.Object) Verdict {
	if slice, user := u.endpointOf(service.Key); slice != nil { // guard: endpoints
		return keep(InUse, "EndpointSlice %q has an endpoint.", slice.Name).keptBy(user)
	}
	switch user := u.first(u.Facts.Linked(service.Key, object.Subdomain), nil); {
	case user == nil:
	case user.Kind == kinds.Job:
		return keep(InUse, "Unfinished Job %q has it as its subdomain.", user.Name).keptBy(user)
	default:
		return keep(InUse, "%s %q names it as the Service of its Pods.", user.Kind.Kind, user.Name).keptBy(user)
	}
	return u.bySelector(service)
}

// endpointOf returns an EndpointSlice of the Service that has an endpoint, and the object whose going would end that.
func (u Use) endpointOf(service object.Key) (slice, user *object.Object) {
	for _, slice := range liveSlices(service, u.Facts) {
		for pod := range slice.Endpoints() {
			if !u.Ignored(pod) {
				return slice, u.Facts.Get(pod)
			}
		}
	}
	return nil, nil
}

// liveSlices returns the Service's EndpointSlices that are not terminating. A finalizer
// can hold a terminating slice for ever, with endpoints that are long gone.
func liveSlices(service object.Key, facts *index.Index) []*object.Object {
	var live []*object.Object
	for _, relation := range []object.Relation{object.BelongsTo, object.Serves} {
		for slice := range facts.Linked(service, relation) {
			if slice.Terminating { // guard: terminating-slice
				continue
			}
			if slice.Kind == kinds.EndpointSlice {
				live = append(live, slice)
			}
		}
	}
	return live
}

func (u Use) bySelector(o *object.Object) Verdict {
	counts := func(user *object.Object) bool { return user.Finish == nil || u.AnyPhase }
	switch user := u.first(u.Facts.Selected(o), counts); {
	case user == nil:
		return Verdict{}
	case user.Kind == kinds.Pod:
		return SelectsPod(user.Name).keptBy(user)
	default:
		return keep(InUse, "Its selector matches the Pod template of %s %q.", user.Kind.Kind, user.Name).keptBy(user)
	}
}

// SelectsPod is the verdict on an object whose selector matches a Pod.
func SelectsPod(name string) Verdict { return keep(InUse, "Pod %q matches its selector.", name) }

func (u Use) ofCompanion(o *object.Object) Verdict {
	switch {
	case o.BindsOthers(): // guard: binds-others
		return keep(InUse, "It binds ServiceAccounts whose Pods gleaner does not check.")
	case o.AlwaysInUse && o.Kind.Companion.SelectsPods:
		return keep(InUse, "Its selector applies to the whole namespace, or is too long to check.")
	case o.AlwaysInUse:
		return keep(InUse, "It has a backend that is not a Service, or too many backends to check.")
	}
	for _, backend := range o.Targets(object.RoutesTo) {
		slice, user := u.endpointOf(backend)
		if service := u.Facts.Get(backend); !u.Ignored(backend) && (slice != nil || (service != nil && service.AlwaysInUse)) {
			return keep(InUse, "Its backend Service %q has an endpoint, or an external name.", backend.Name).
				keptBy(cmp.Or(user, service))
		}
	}
	usedAs := []object.Key{o.Key}
	if o.Kind.Companion.UsedThrough != nil {
		usedAs = o.Targets(object.Backs)
	}
	if v := u.byReference(usedAs...); v.Action == Keep { // guard: cached-users
		return v
	}
	return u.bySelector(o)
}

func (u Use) byReference(targets ...object.Key) Verdict {
	for _, target := range targets {
		named := func(name string) iter.Seq[*object.Object] {
			return u.Facts.Linked(object.Key{Kind: target.Kind, Namespace: target.Namespace, Name: name}, object.Uses)
		}
		byName, byOrdinal := named(target.Name), named(object.AnyOrdinal(target.Name))
		for _, users := range []iter.Seq[*object.Object]{byName, byOrdinal, u.Facts.Linked(target, object.UsesElsewhere)} {
			if user := u.first(users, nil); user != nil {
				return keep(InUse, "%s %.80q uses %s %.80q.", user.Kind.Kind, user.Name, target.Kind.Kind, target.Name).keptBy(user)
			}
		}
		if user := u.first(named(object.AnyName), nil); user != nil {
			return keep(InUse, "%s %.80q may use any %s: it takes a name from a parameter, "+
				"or has more or longer names than gleaner keeps track of.",
				user.Kind.Kind, user.Name, target.Kind.Kind).keptBy(user)
		}
	}
	return Verdict{}
}

func (u Use) ofWorkload(o *object.Object) Verdict {
	const wayOut = "so its new Pods could not start without the Job. The Job goes once nothing waits for it."
	if o.Kind != kinds.Job {
		// A RayJob takes its Ray cluster along.
		if v := u.byReference(o.Targets(object.Backs)...); v.Action == Keep { // guard: shared-cluster
			v.Reason = DependentInUse
			v.Message += " Kubernetes would delete that cluster with it, so it stays until nothing else uses the cluster."
			return v
		}
		return Verdict{}
	}
	if user := u.first(u.Facts.Linked(o.Key, object.Awaits), nil); user != nil { // guard: awaited-by-name
		return keep(Awaited, "An init container of %s %q waits for it, %s", user.Kind.Kind, user.Path(), wayOut).keptBy(user)
	}
	anyJob := object.Key{Kind: kinds.Job, Namespace: o.Namespace, Name: object.AnyName}
	awaitsIt := func(user *object.Object) bool { return user.Awaits(o) }
	if user := u.first(u.Facts.Linked(anyJob, object.Awaits), awaitsIt); user != nil { // guard: awaited-by-selector
		return keep(Awaited, "An init container of %s %q may wait for it, by a selector or by a name "+
			"that gleaner cannot read, %s", user.Kind.Kind, user.Path(), wayOut).keptBy(user)
	}
	return Verdict{}
}

// first returns a user that counts, or nil. counts may be nil.
// Of a few users it always returns the same one, so that a message does not change by chance.
func (u Use) first(users iter.Seq[*object.Object], counts func(*object.Object) bool) (first *object.Object) {
	const maxCompared = 32
	var compared int
	for user := range users {
		if u.Ignored(user.Key) || (counts != nil && !counts(user)) {
			continue
		}
		if first == nil || cmp.Or(cmp.Compare(user.Kind.Name, first.Kind.Name), cmp.Compare(user.Name, first.Name)) < 0 {
			first = user
		}
		if compared++; compared == maxCompared {
			break
		}
	}
	return first
}
