package policy

import (
	"cmp"
	"slices"
	"time"

	"gleaner/internal/config/duration"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// This file holds --pod-ttl, by which a finished Pod goes before its workload.

func hasPodTTL(s *Settings) bool { return s.PodTTL != duration.Never }

// podTTLWorkload returns the workload whose podTTL applies to o, or nil.
// That is the outermost of an enabled kind, and it must be in scope.
func (r *Policy) podTTLWorkload(o *object.Object, facts *index.Index) *object.Object {
	if o.Kind != kinds.Pod || o.Finish == nil || len(o.Owners()) == 0 || !r.Anywhere(hasPodTTL) {
		return nil
	}
	return r.outermostWithPodTTL(slices.Insert(facts.Ancestors(o), 0, o), facts)
}

// outermostWithPodTTL takes an object and then its ancestors.
func (r *Policy) outermostWithPodTTL(chain []*object.Object, facts *index.Index) *object.Object {
	for _, o := range slices.Backward(chain) {
		// A Pod with an owner is a part of something else.
		if !o.Kind.IsWorkload() || !r.Kinds.Has(o.Kind) || (o.Kind == kinds.Pod && len(o.Owners()) > 0) {
			continue
		}
		settings, _ := r.SettingsOf(o, facts.Namespace(o.Namespace))
		isInScope := r.excludes(o.Key, o, facts) == "" && !slices.ContainsFunc(chain, (*object.Object).Deselected)
		if !hasPodTTL(settings) || !isInScope { // guard: pod-ttl-scope
			return nil
		}
		return o
	}
	return nil
}

// PendingOwner returns the outermost object with a pending verdict above a Pod that has a podTTL, or nil.
// The caller keeps the verdicts, because to reach one for each Pod would take the square of a large Job's size.
func (r *Policy) PendingOwner(
	o *object.Object, facts *index.Index, isPending func(*object.Object) bool,
) *object.Object {
	if r.podTTLWorkload(o, facts) == nil {
		return nil
	}
	for _, above := range slices.Backward(facts.Ancestors(o)) {
		if above.Kind.IsWorkload() && isPending(above) {
			return above
		}
	}
	return nil
}

// unlessOwnerGoesFirst leaves a Pod to its owner, whose one DELETE takes all of the Pods, however many they are.
func (e evaluation) unlessOwnerGoesFirst(v Verdict) Verdict {
	if owner := e.memory.PendingOwner; owner != nil && v.Pending() {
		if first := e.of(owner).alone(); first.Action == Delete || !first.DeleteAt.After(v.DeleteAt) {
			kept := keep(Owned, "It goes with %s, which is due no later.", owner.Ref())
			kept.Rule = v.Rule
			return kept
		}
	}
	return v
}

// podOfFinishedWorkload evaluates a Pod that has a podTTL.
func (e evaluation) podOfFinishedWorkload() (v Verdict, applies bool) {
	workload := e.podTTLWorkload(e.o, e.facts)
	if workload == nil {
		return v, false
	}
	ofWorkload, ancestors := e.of(workload), e.facts.Ancestors(e.o)
	v, isKept := e.keptByAncestors(ancestors)
	if !isKept {
		v = e.afterPodTTL(ofWorkload, ancestors)
	}
	for _, above := range ancestors {
		for _, owner := range above.Owners() {
			mayBeRead := e.of(above).allows(owner.Type()) || slices.ContainsFunc(e.Guards, owner.Is)
			if mayBeRead && e.facts.Owner(above.Namespace, owner) == nil {
				v = v.checking(OwnerUnmarked{owner}) // guard: pod-ttl-uncached-owner
			}
		}
	}
	v.Rule = ofWorkload.Rule
	return v.checking(AncestorsUnchanged{ancestors}), true
}

// keptByAncestors applies what keeps the Pod whatever the time.
func (e evaluation) keptByAncestors(ancestors []*object.Object) (Verdict, bool) {
	// A Pod of a RayCluster or a StatefulSet is no record of a run, even if a workload owns that.
	for _, reference := range e.o.Owners() {
		// guard: pod-ttl-only-of-workloads
		if owner := e.facts.Owner(e.o.Namespace, reference); owner == nil || !owner.Kind.IsWorkload() {
			return owned(reference), true
		}
	}
	for _, above := range ancestors {
		if v, kept := e.of(above).keepsItsPods(); kept {
			return v, true
		}
	}
	unread := where(ancestors, func(o *object.Object) bool { return o.Unread })
	if len(unread) > 0 { // guard: pod-ttl-unread
		v := awaitingRead(unread)
		v.Reason = Held
		return v, true
	}
	if e.o.UnreadByArgo() { // guard: pod-ttl-argo
		return keep(Held, "Argo has not labelled it as completed, and so may not have read it."), true
	}
	return Verdict{}, false
}

// keepsItsPods evaluates an object above a Pod, and returns the verdict on that Pod.
// A mistake in a mark gives the reason held, so that it costs one warning and not one for each Pod.
func (e evaluation) keepsItsPods() (Verdict, bool) {
	o, marks := e.o, e.o.Marks()
	held := func(why string) (Verdict, bool) {
		return keep(Held, "It is part of %s, %s.", o.Ref(), why), true
	}
	switch unseen := slices.IndexFunc(o.Owners(), e.isUnseenWorkload); {
	case marks.Keep: // guard: pod-ttl-keep-mark
		return keep(KeepMark, "It is part of %s, which is marked %s.", o.Ref(), object.KeepMark), true
	case e.Keep && (o.Kind.IsWorkload() || e.keepRuleOf(o) != ""): // guard: pod-ttl-keep-rule
		return keep(KeepRule, "It is part of %s, which the rule %q keeps.", o.Ref(), e.Rule), true
	case marks.Bad != "": // guard: pod-ttl-bad-mark
		return held("which has " + marks.Bad)
	case o.Terminating: // guard: pod-ttl-terminating
		return held("which is being deleted")
	case o.OrphanFinalizer: // guard: pod-ttl-orphan-finalizer
		return held("whose orphan finalizer asks that its dependents outlive it")
	case unseen >= 0: // guard: pod-ttl-unseen-owner
		return held("whose owner " + quoted(o.Owners()[unseen]) + " is not known to have finished")
	case !o.Kind.IsWorkload() || o.Unread:
		return Verdict{}, false
	case o.Finish == nil:
		return held("which has not finished")
	case o.MayStillRun() || e.runningTask(o) != nil: // guard: pod-ttl-held
		return held("which is held")
	case o.Finish.At.IsZero(): // guard: pod-ttl-no-finish-time
		return keep(NoFinishTime, "It is part of %s, which does not say when it finished.", o.Ref()), true
	case o.Finish.Pods == object.KeepsPods: // guard: pod-ttl-clean-pod-policy
		return keep(KeepPods, "It is part of %s, whose cleanPodPolicy asks that its Pods stay.", o.Ref()), true
	}
	if used, found := e.use().Of(o); found { // guard: pod-ttl-awaited
		return keep(used.Reason, "It is part of %s, which is still needed. %s", o.Ref(), used.Message), true
	}
	return Verdict{}, false
}

// isUnseenWorkload is true of an owner that a cache should hold, and does not.
func (e evaluation) isUnseenWorkload(owner object.Owner) bool {
	isItsKind := func(k *kinds.Kind) bool { return k.IsWorkload() && owner.Is(k) }
	isWatched := owner.Is(kinds.Pod) || slices.ContainsFunc(e.Kinds, isItsKind) || slices.ContainsFunc(e.Guards, isItsKind)
	return isWatched && e.facts.Owner(e.o.Namespace, owner) == nil
}

// afterPodTTL counts from the last finish of the workloads above the Pod.
func (e evaluation) afterPodTTL(ofWorkload evaluation, ancestors []*object.Object) Verdict {
	longest, since := lifetime{ofWorkload.PodTTL, PodTTL, ofWorkload.source("pod-ttl")}, time.Time{}
	var latest object.Expiry
	for _, o := range slices.Concat([]*object.Object{e.o}, ancestors) {
		expiry := o.Expiry()
		if expiry.Mark != "" && expiry.Until.IsZero() { // guard: pod-ttl-janitor
			return keep(Held, "%s has %s.", o.Ref(), expiry.Mark)
		}
		if expiry.Until.After(latest.Until) {
			latest = expiry
		}
		wishes, problem := e.of(o).wishesForPods()
		if problem != "" { // guard: pod-ttl-bad-ttl
			return keep(Held, "A TTL that applies to %s cannot be read: %s.", o.Ref(), problem)
		}
		// A Pod can end after its workload, and what it asks for itself counts from then.
		asks := slices.ContainsFunc(wishes, func(wish lifetime) bool { return wish.ttl > 0 })
		if o.Finish != nil && o.Finish.At.After(since) && (o != e.o || asks) { // guard: pod-ttl-last-finish
			since = o.Finish.At
		}
		for _, wish := range wishes {
			if wish.ttl > longest.ttl { // guard: pod-ttl-longest-wish
				longest = wish
			}
		}
	}
	v := e.expire(PodTTL, since, longest.ttl, "Its workload "+ofWorkload.o.Ref()+" has finished", longest.source)
	if v.Pending() && latest.Until.After(v.DeleteAt) {
		v = v.NotBefore(latest.Until, e.now)
		v.Message += " It stays longer, because the mark " + latest.Mark + " asks that."
	}
	return v
}

// wishesForPods returns what asks that an object stay longer. problem says why one cannot be read.
func (e evaluation) wishesForPods() (wishes []lifetime, problem string) {
	wish := func(ttl time.Duration, source string) { wishes = append(wishes, lifetime{ttl, PodTTL, source}) }
	if e.SetByRule["pod-ttl"] != "" {
		wish(e.PodTTL, e.source("pod-ttl"))
	}
	if e.o.Finish == nil {
		return wishes, ""
	}
	mark, minTTL, outcome := e.o.Marks().TTL, e.o.Finish.Retention().MinTTL, e.outcome()
	wish(e.capped(lifetime{ttl: mark.Value}).ttl, "the "+object.TTLMark+" of "+e.o.Ref())
	wish(minTTL.Value, "the minTTL of "+e.o.Ref())
	wish(e.atLeastForAirflow(0, ""))
	// A Namespace that only shortens a workload's usual stay asks nothing of its Pods.
	ttl := outcome.namespaceTTL.Value
	isLong := ttl >= outcome.flagTTL || outcome.flagTTL == duration.Never
	if isLong && !slices.ContainsFunc(e.facts.Owners(e.o), isWorkload) {
		wish(e.capped(lifetime{ttl: ttl}).ttl, "its Namespace's "+outcome.mark)
	}
	return wishes, cmp.Or(mark.Problem, minTTL.Problem, outcome.namespaceTTL.Problem)
}

func isWorkload(o *object.Object) bool { return o.Kind.IsWorkload() }

// takesTooMuch keeps a Pod that would take with it a claim, another workload, or a Pod whose own time has not come.
func (e evaluation) takesTooMuch(members []*object.Object, v Verdict) (Verdict, bool) {
	goesNoLater := func(pod *object.Object) bool {
		if e.podTTLWorkload(pod, e.facts) == nil {
			return false
		}
		own := e.of(pod).alone()
		return own.Action == Delete || (own.Action == Wait && !own.DeleteAt.After(v.DeleteAt))
	}
	for _, o := range members {
		switch {
		case v.Reason != PodTTL:
		case o.Kind == kinds.PVC:
			return keep(OwnsClaim, "Kubernetes would delete %s with it, and may erase its data. "+
				"It goes only with its workload.", o.Ref()), true
		case o.Kind.IsWorkload() && !goesNoLater(o):
			return keep(DependentKept, "Kubernetes would delete %s with it, whose time has not come.", o.Ref()), true
		}
	}
	return Verdict{}, false
}
