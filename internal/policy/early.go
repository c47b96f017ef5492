package policy

import (
	"slices"
	"time"

	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// This file says what is archived before any deletion calls for it. A log can be gone within seconds of its end.

// recentPod is how long after its end a Pod is archived on its own, and so does not wait behind a backlog of workloads.
const recentPod = 5 * time.Minute

// Early is what is to be archived of one Pod or one finished workload. It is zero if nothing is.
type Early struct {
	Archiving
	Cascade index.Cascade
	// OnlyIfBegun is set for a workload that has no failed Pod left. If it had one, its archive must still be finished.
	OnlyIfBegun bool
}

// Early returns what is to be archived of o now.
func (r *Policy) Early(o *object.Object, facts *index.Index, now time.Time) Early {
	if r.ArchiveURL == "" || !o.Kind.IsWorkload() || (o.Finish == nil && !o.HasLogToSave()) {
		return Early{}
	}
	e := r.newEvaluation(o, facts, Memory{}, now)
	workload := e.archivedIn()
	switch {
	case workload == nil:
		return Early{}
	case workload == o && o.Finish != nil:
		return e.earlyWorkload()
	case o.Kind != kinds.Pod:
		return Early{}
	}
	alone := index.Cascade{Root: o}
	if !e.needsPods(workload, alone) || e.isLeftToWorkload(workload) {
		return Early{}
	}
	// A marked Pod keeps its workload.
	if o.Marks().Protects() && !e.of(workload).ArchiveKept {
		return Early{}
	}
	return Early{Archiving: Archiving{Workload: workload}, Cascade: alone}
}

// isLeftToWorkload is true of a Pod of the backlog, which the archive of its finished workload covers.
func (e evaluation) isLeftToWorkload(workload *object.Object) bool {
	pod := e.o.Finish
	return pod != nil && workload.Finish != nil && workload.Kind.Pods != nil &&
		!pod.At.After(workload.Finish.At) && e.now.Sub(pod.At) > recentPod
}

func (e evaluation) earlyWorkload() Early {
	cascade := e.facts.Cascade(e.o, index.Outlook{Gone: func(*object.Object) bool { return false }, Stays: e.outlivesRoot})
	isMarked := func(o *object.Object) bool { return o.Marks().Protects() }
	if !e.ArchiveKept && !hasPodTTL(e.Settings) && slices.ContainsFunc(cascade.Members, isMarked) {
		return Early{}
	}
	early := Early{Archiving: e.archivingOf(cascade), Cascade: cascade}
	switch {
	case !early.IsSet() && e.ArchiveOutcomes != NoOutcome:
		early.Archiving, early.OnlyIfBegun = Archiving{Workload: e.o, OnlyFailedPods: true}, true
	case !early.IsSet() || (e.o.Kind.Pods == nil && !early.OnlyFailedPods):
		return Early{}
	}
	return early
}

// archivedIn returns the workload whose archive the object belongs in, which may be the object itself.
// It returns nil if gleaner must not read the object's logs.
func (e evaluation) archivedIn() *object.Object {
	var outermost *evaluation
	for _, o := range slices.Backward(slices.Concat([]*object.Object{e.o}, e.facts.Ancestors(e.o))) {
		if !o.Kind.IsWorkload() || !e.Kinds.Has(o.Kind) {
			continue
		}
		over := o
		if o.Finish == nil {
			over = o.AsFailed(e.now)
		}
		if e.excludes(o.Key, over, e.facts) != "" { // guard: early-archive-scope
			continue
		}
		if outermost == nil && (o.Kind != kinds.Pod || len(o.Owners()) == 0) {
			outermost = new(e.of(o))
		}
		if !e.of(over).losesItsLogs() { // guard: kept-logs-are-not-read
			continue
		}
		return o
	}
	if outermost != nil && outermost.ArchiveKept {
		return outermost.o
	}
	return nil
}

// losesItsLogs reports whether gleaner is going to delete a finished workload, or its Pods.
func (e evaluation) losesItsLogs() bool {
	v := e.alone()
	switch {
	case v.Reason == PodTTL || (e.o.Kind == kinds.Pod && len(e.o.Owners()) > 0 && v.Reason != Evicted):
		return false
	// Its own controller deletes it first.
	case e.o.HasOwnTTL && v.Reason != TTLMark && v.Reason != MaxTTL:
	case v.Pending() || v.Reason == Held || v.Reason == KeepLast:
		return true
	}
	isMarked := func(o *object.Object) bool { return o.Marks().Protects() }
	isKept := e.Keep || e.namespaceMarks().Protects() || isMarked(e.o) || e.o.Terminating ||
		e.o.Finish.Pods == object.KeepsPods || slices.ContainsFunc(e.facts.Ancestors(e.o), isMarked)
	return hasPodTTL(e.Settings) && !isKept
}
