package policy

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// airflowMinTTL gives Airflow time to read a Pod. If the Pod goes first, Airflow fails the task or runs it again.
const airflowMinTTL = duration.Day

func (e evaluation) atLeastForAirflow(ttl time.Duration, source string) (time.Duration, string) {
	if e.o.UnreadByAirflow && ttl < airflowMinTTL { // guard: airflow
		return airflowMinTTL, "the minTTL of a Pod that Airflow may not have read"
	}
	return ttl, source
}

// evicted evaluates a finished Pod of a ReplicaSet, which has replaced that Pod and never looks at it again.
// Managed markers do not count, because the Pod only copies them from its template.
func (e evaluation) evicted() (v Verdict, applies bool) {
	owners, mark := e.o.Owners(), e.o.Marks().TTL
	if e.EvictedPodTTL == duration.Never || e.o.Kind != kinds.Pod || e.o.Finish == nil ||
		len(owners) != 1 || !owners[0].IsController || owners[0].Type != (schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}) {
		return v, false
	}
	const state = "It is a finished Pod of a ReplicaSet"
	ttl, source := e.EvictedPodTTL, e.source("evicted-pod-ttl")
	if mark.Value > ttl {
		ttl, source = mark.Value, object.TTLMark
	}
	ofNamespace := e.outcome().namespaceTTL
	if ofNamespace.Value > ttl {
		ttl, source = ofNamespace.Value, "its Namespace's "+e.outcome().mark
	}
	switch {
	case ofNamespace.Problem != "":
		return keep(BadTTL, "On its Namespace, %s.", ofNamespace.Problem), true
	case mark.Problem != "":
		return keep(BadTTL, "%s.", mark.Problem), true
	case e.o.Finish.At.IsZero():
		// A Pod that the kubelet refused to admit has no time in its status.
		return e.afterGrace(Evicted, ttl, state, source, ""), true
	}
	return e.expire(Evicted, e.o.Finish.At, ttl, state, source), true
}

// exemptWhileUnfinished reports whether something other than gleaner decides when an unfinished workload ends.
func (e evaluation) exemptWhileUnfinished() bool {
	marks := e.o.Marks()
	return len(e.o.Owners()) > 0 || marks.Managed != "" || marks.TTL.Set
}

// leakedPod evaluates a Pod that would never end, and that a convention ties to a parent.
func (e evaluation) leakedPod() (v Verdict, applies bool) {
	if e.o.Kind != kinds.Pod || e.o.Finish != nil || !e.o.Linking().ByRule || e.exemptWhileUnfinished() {
		return v, false
	}
	parents := e.servedParents()
	if parent := e.existing(parents); parent != nil {
		return Exists(parent), true
	}
	if v, unknown := e.unknownParent(); unknown {
		return v, true
	}
	return e.orphan(ParentGone, parents, ""), true
}

// ApplicationMayRead is the verdict on a driver Pod of the Spark operator. If the Pod goes before
// the operator has read it, the application fails and may run again. state says what is known of the application.
func ApplicationMayRead(application object.Key, state string) Verdict {
	return keep(Held, "It is the driver of %s %q, which %s.", application.Kind.Kind, application.Name, state)
}
