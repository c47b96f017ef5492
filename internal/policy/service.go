package policy

import (
	"fmt"
	"slices"
	"strings"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

func (e evaluation) service() Verdict {
	parents, cleaner := e.servedParents(), e.cleaningOwner()
	switch {
	case len(e.o.Links) == 0 && !e.o.Linking().ByRule:
		return keep(NoJobLink, "It is not a headless Service that selects a Job, and has no %s label.", object.JobLabel)
	case len(e.o.Owners()) > 0 && cleaner == nil:
		return owned(e.o.Owners()[0])
	case e.o.Marks().Managed != "":
		return managed(e.o.Marks().Managed)
	}
	if job := e.existing(parents); job != nil {
		v := Exists(job)
		if cleaner == nil && e.adoptable(job, parents) {
			v.AdoptBy, v.Message = job, v.Message+" --adopt makes it the owner."
		}
		return v
	}
	if v, unknown := e.unknownParent(); unknown {
		return v
	}
	if cleaner != nil {
		return e.podsGone(cleaner, parents)
	}
	return e.unlessServing(func(sliceState string) Verdict { return e.orphan(goneReason(parents), parents, sliceState) })
}

// unlessServing keeps a Service that something relies on, and otherwise returns orphan's verdict.
func (e evaluation) unlessServing(orphan func(sliceState string) Verdict) Verdict {
	if v, serving := Serving(e.o, e.facts); serving {
		return v
	}
	if v, named := NamedAsSubdomain(e.o, e.facts); named {
		return v
	}
	// An endpoint that came and went while gleaner was down leaves a higher generation.
	var seen []string
	for _, slice := range liveSlices(e.o, e.facts) {
		seen = append(seen, fmt.Sprint(slice.UID, "@", slice.Generation))
	}
	slices.Sort(seen)
	v := orphan(strings.Join(seen, " "))
	if v.Pending() {
		// Without a selector there are no Pods to check, so the EndpointSlices are read from the API server instead.
		v.Checks.Selector, v.Checks.NoEndpoints = e.o.Selector(), len(e.o.Selector()) == 0
		// A Service that selects the Pods of one Job can give no other Job's Pods a DNS name.
		v.Checks.NoSubdomain = !e.o.SelectsOneJob()
	}
	return v
}

// Serving reports whether a Service has an endpoint. If it has, Serving returns the verdict that keeps it.
func Serving(service *object.Object, facts Facts) (Verdict, bool) {
	for _, slice := range liveSlices(service, facts) {
		if slice.HasEndpoints { // guard: endpoints
			return keep(InUse, "EndpointSlice %q has an endpoint.", slice.Name), true
		}
	}
	return Verdict{}, false
}

// NamedAsSubdomain reports whether an unfinished Job has the Service as its subdomain. If so, it returns the verdict that keeps the Service.
func NamedAsSubdomain(service *object.Object, facts Facts) (Verdict, bool) {
	for job := range facts.Linked(service.Key, object.Subdomain) {
		return keep(InUse, "Unfinished Job %q has it as its subdomain.", job.Name), true
	}
	return Verdict{}, false
}

// SelectsPod is the verdict on a Service whose selector matches a Pod.
func SelectsPod(name string) Verdict { return keep(InUse, "Pod %q matches its selector.", name) }

// liveSlices returns the Service's EndpointSlices that are not terminating. A finalizer
// can hold a terminating slice for ever, with endpoints that are long gone.
func liveSlices(service *object.Object, facts Facts) []*object.Object {
	var live []*object.Object
	for _, relation := range []object.Relation{object.BelongsTo, object.Serves} {
		for slice := range facts.Linked(service.Key, relation) {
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
