package policy

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

var replicaSet = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}

// evicted evaluates a finished Pod of a ReplicaSet, which has replaced that Pod and never looks at it again.
// Managed markers do not count, because the Pod only copies them from its template.
func (e evaluation) evicted() (v Verdict, applies bool) {
	owners, mark := e.o.Owners(), e.o.Marks().TTL
	if e.EvictedPodTTL == duration.Never || e.o.Kind != kinds.Pod || e.o.Finish == nil ||
		len(owners) != 1 || !owners[0].IsController || owners[0].Type() != replicaSet {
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
