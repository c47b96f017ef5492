package policy

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// backstop is how long a workload's own controller gets to act on its own TTL.
const backstop = 5 * time.Minute

// workload judges a Job, a Pod or a custom resource that runs to an end.
func (j judgement) workload() Verdict {
	v := j.byTTL()
	if stranded, ok := j.executor(v); ok {
		return stranded
	}
	if stranded, ok := j.withoutService(); ok {
		return stranded
	}
	return v
}

func (j judgement) byTTL() Verdict {
	o, marks := j.o, j.o.Marks()
	if o.Finish == nil {
		return keep(Unfinished, "It has not finished.")
	}
	for _, owner := range o.Owners() {
		// A Pod is its owner's record of what ran. --allow-owner is about workloads.
		if o.Kind == kinds.Pod || !j.allows(owner.Type) {
			return owned(owner)
		}
	}
	state, reason, ttl, source := "It succeeded", Succeeded, j.SucceededTTL, "--succeeded-ttl"
	local, localSource := j.namespaceMarks().SucceededTTL, object.SucceededTTLMark
	if o.Finish.Failed {
		state, reason, ttl, source = "It failed", Failed, j.FailedTTL, "--failed-ttl"
		local, localSource = j.namespaceMarks().FailedTTL, object.FailedTTLMark
	}
	own := o.Finish.OwnTTL
	switch {
	case marks.Managed != "" && len(o.Owners()) == 0 && !marks.TTL.Set:
		return managed(marks.Managed)
	case o.Finish.At.IsZero():
		return keep(NoFinishTime, "%s, but does not say when.", state)
	case marks.TTL.Problem != "":
		return keep(BadTTL, "%s.", marks.TTL.Problem)
	case marks.TTL.Set:
		return j.expire(TTLMark, o.Finish.At, marks.TTL.Value, state, object.TTLMark)
	case own.Problem != "":
		return keep(BadTTL, "%s, but %s.", state, own.Problem)
	case own.Set:
		return j.expire(OwnTTL, o.Finish.At, min(own.Value, duration.Never-backstop)+backstop, state, "its own "+ownTTLField(o.Kind)+" plus five minutes")
	case o.Finish.Pods == object.KeepsPods:
		return keep(KeepPods, "%s, and its cleanPodPolicy asks that its Pods stay.", state)
	}
	// A Namespace's TTL takes the flag's place, and no more.
	if local.Set {
		ttl, source = local.Value, "its Namespace's "+localSource
	}
	v := j.expire(reason, o.Finish.At, ttl, state, source)
	switch {
	case local.Problem != "":
		v = keep(BadTTL, "On its Namespace, %s.", local.Problem)
	case j.KeepLast > 0 && j.facts.AmongLast(o, j.KeepLast):
		return keep(KeepLast, "%s, and --keep-last spares the last %d of the group %.100q.", state, j.KeepLast, o.Finish.Group.Name)
	}
	v.ByNamespace = local.Set
	return v
}

func (r *Rules) allows(owner schema.GroupKind) bool {
	return slices.ContainsFunc(r.AllowOwners, func(allowed schema.GroupKind) bool {
		return strings.EqualFold(allowed.Group, owner.Group) &&
			(strings.EqualFold(allowed.Kind, owner.Kind) || strings.EqualFold(allowed.Kind, owner.Kind+"s"))
	})
}

// noteOwnTTL warns whoever relies on a mark that the workload may go all the same.
func (j judgement) noteOwnTTL(v Verdict) Verdict {
	if j.o.HasOwnTTL && (v.Reason == KeepMark || v.Reason == TTLMark || v.Reason == BadTTL || v.Reason == Managed) {
		v.Message += " No mark stops Kubernetes from acting on its " + ownTTLField(j.o.Kind) + "."
	}
	return v
}

func ownTTLField(kind *kinds.Kind) string {
	if kind.Custom == nil || kind.Custom.OwnTTL == nil {
		return "ttlSecondsAfterFinished"
	}
	return kind.Custom.OwnTTL[len(kind.Custom.OwnTTL)-1]
}
