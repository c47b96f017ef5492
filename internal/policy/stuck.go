package policy

import (
	"slices"
	"strings"

	"gleaner/internal/config/duration"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// stuck evaluates a Pod that cannot start because of its image or its configuration, or a Job that has only such Pods.
func (e evaluation) stuck() (v Verdict, applies bool) {
	if e.StuckTTL == duration.Never || e.exemptWhileUnfinished() || (!e.o.Stuck() && !e.o.NoPodHasEnded()) {
		return v, false
	}
	pods, isStuck := StuckPods(e.o, e.facts)
	if !isStuck {
		return v, false
	}
	state := "None of its containers can start, because of an image or its configuration"
	if e.o.Kind == kinds.Job {
		state = "None of its Pods can start, because of an image or their configuration"
	}
	ttl, source := e.atLeastForAirflow(e.StuckTTL, e.source("stuck-ttl"))
	return e.afterGrace(Stuck, ttl, state, source, pods).checking(StillStuck{}), true
}

// StuckPods reports whether facts show a Pod to be stuck, or a Job to have only stuck Pods, and returns their UIDs.
func StuckPods(o *object.Object, facts *index.Index) (uids string, stuck bool) {
	pods := []*object.Object{facts.Get(o.Key)}
	if o.Kind == kinds.Job {
		pods = slices.Collect(facts.Linked(o.Key, object.RunsFor))
	}
	var all []string
	for _, pod := range pods {
		// guard: all-pods-stuck
		if pod == nil || !pod.Stuck() || pod.Terminating || pod.Marks().Protects() || pod.Marks().TTL.Set {
			return "", false
		}
		// A Pod of an earlier Job with the same name says nothing about this Job.
		if o.Kind == kinds.Pod || slices.ContainsFunc(pod.Owners(), func(by object.Owner) bool { return by.UID == o.UID() }) {
			all = append(all, string(pod.UID()))
		}
	}
	slices.Sort(all)
	return strings.Join(all, " "), len(all) > 0
}

// NoLongerStuck is the verdict on a workload that the API server does not show to be stuck.
func NoLongerStuck() Verdict { return keep(Unfinished, "It is no longer stuck.") }
