package policy

import (
	"fmt"
	"slices"
	"strings"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

func (j judgement) service() Verdict {
	parents, cleaner := j.parents(), j.cleaningOwner()
	switch {
	case len(j.o.Links) == 0:
		return keep(NoJobLink, "It is not a headless Service that selects a Job, and has no %s label.", object.JobLabel)
	case len(j.o.Owners()) > 0 && cleaner == nil:
		return owned(j.o.Owners()[0])
	case j.o.Marks().Managed != "":
		return managed(j.o.Marks().Managed)
	}
	if job := j.existing(parents); job != nil {
		v := Exists(job)
		if cleaner == nil && j.adoptable(job, parents) {
			v.AdoptBy, v.Message = job, v.Message+" --adopt makes it the owner."
		}
		return v
	}
	if cleaner != nil {
		return j.podsGone(cleaner, parents)
	}
	return j.unlessServing(func(evidence string) Verdict { return j.orphan(JobGone, parents, evidence) })
}

// unlessServing keeps a Service that something relies on, and otherwise returns orphan's verdict.
func (j judgement) unlessServing(orphan func(evidence string) Verdict) Verdict {
	if v, serving := Serving(j.o, j.facts); serving {
		return v
	}
	for job := range j.facts.Linked(j.o.Key, object.Uses) {
		return keep(InUse, "Unfinished Job %q has it as its subdomain.", job.Name)
	}
	// An endpoint that came and went while gleaner was down leaves a higher generation.
	var seen []string
	for _, slice := range liveSlices(j.o, j.facts) {
		seen = append(seen, fmt.Sprint(slice.UID, "@", slice.Generation))
	}
	slices.Sort(seen)
	v := orphan(strings.Join(seen, " "))
	if v.Pending() {
		// With no selector there are no Pods to ask about, and a stale cache would be the only witness.
		v.Confirm.Selector, v.Confirm.NoEndpoints = j.o.Selector, len(j.o.Selector) == 0
	}
	return v
}

// Serving returns the verdict on a Service that has an endpoint, if it has one.
func Serving(service *object.Object, facts Facts) (Verdict, bool) {
	for _, slice := range liveSlices(service, facts) {
		if slice.HasEndpoints {
			return keep(InUse, "EndpointSlice %q has an endpoint.", slice.Name), true
		}
	}
	return Verdict{}, false
}

// SelectsPod is the verdict on a Service whose selector matches a Pod.
func SelectsPod(name string) Verdict { return keep(InUse, "Pod %q matches its selector.", name) }

// liveSlices leaves out slices in deletion: a finalizer can hold one, endpoints and all, for ever.
func liveSlices(service *object.Object, facts Facts) []*object.Object {
	var live []*object.Object
	for _, relation := range []object.Relation{object.BelongsTo, object.Serves} {
		for slice := range facts.Linked(service.Key, relation) {
			if slice.Kind == kinds.EndpointSlice && !slice.Terminating {
				live = append(live, slice)
			}
		}
	}
	return live
}
