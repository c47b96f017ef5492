package policy

import (
	"slices"
	"time"

	"gleaner/internal/config/duration"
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
	// What keeps a part of a workload keeps all of it.
	if !e.of(workload).ArchiveKept && e.podsWillGo() == nil && e.ownsAny(workload, e.isAskedToStay) {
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
	cascade := e.facts.Cascade(e.o, index.Outlook{Gone: never, Stays: e.outlivesRoot})
	if !e.ArchiveKept && slices.ContainsFunc(cascade.Members, e.isAskedToStay) && e.podsWillGo() == nil {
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

// chain returns the object and then its ancestors. A workload among them that is unfinished is taken to fail now.
func (e evaluation) chain() []*object.Object {
	chain := slices.Insert(e.facts.Ancestors(e.o), 0, e.o)
	for i, o := range chain {
		if o.Kind.IsWorkload() && o.Finish == nil {
			chain[i] = o.AsFailed(e.now)
		}
	}
	return chain
}

func (e evaluation) isAskedToStay(o *object.Object) bool {
	return o.Marks().Protects() || e.keepRuleOf(o) != ""
}

// archivedIn returns the workload whose archive the object belongs in, which may be the object itself.
// It returns nil if gleaner must not read the object's logs.
func (e evaluation) archivedIn() *object.Object {
	var outermost *object.Object
	for _, o := range slices.Backward(e.chain()) {
		if !o.Kind.IsWorkload() || e.excludes(o.Key, o, e.facts) != "" { // guard: early-archive-scope
			continue
		}
		if e.of(o).willBeDeleted() {
			return e.facts.Get(o.Key)
		}
		if outermost == nil && (o.Kind != kinds.Pod || len(o.Owners()) == 0) {
			outermost = e.facts.Get(o.Key)
		}
	}
	if outermost == nil || !e.of(outermost).ArchiveKept { // guard: kept-logs-are-not-read
		return e.podsWillGo()
	}
	return outermost
}

// willBeDeleted reports whether gleaner is going to delete a finished workload, as far as the workload itself shows.
func (e evaluation) willBeDeleted() bool {
	v := e.alone()
	switch {
	case e.o.Kind == kinds.Pod && len(e.o.Owners()) > 0:
		return v.Reason == Evicted && v.Pending()
	// Its own controller deletes it first.
	case e.o.HasOwnTTL && v.Reason != TTLMark && v.Reason != MaxTTL && v.Reason != Expired:
		return false
	}
	return v.Pending() || v.Reason == Held || v.Reason == KeepLast
}

// podsWillGo returns the workload by whose podTTL the object, or its Pods, will go in time. It returns nil if none.
func (e evaluation) podsWillGo() *object.Object {
	if !e.Anywhere(hasPodTTL) || e.namespaceMarks().Protects() {
		return nil
	}
	chain := e.chain()
	workload := e.outermostWithPodTTL(chain, e.facts)
	if workload == nil || slices.ContainsFunc(chain, func(o *object.Object) bool { return e.of(o).keepsPodsForEver() }) {
		return nil
	}
	return e.facts.Get(workload.Key)
}

func (e evaluation) keepsPodsForEver() bool {
	o, expiry := e.o, e.o.Expiry()
	wishes, problem := e.wishesForPods()
	return e.isAskedToStay(o) || (e.Keep && o.Kind.IsWorkload()) || problem != "" ||
		(o.Finish != nil && o.Finish.Pods == object.KeepsPods) || (expiry.Mark != "" && expiry.Until.IsZero()) ||
		slices.ContainsFunc(wishes, func(wish lifetime) bool { return wish.ttl == duration.Never })
}
