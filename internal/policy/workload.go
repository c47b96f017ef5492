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

// ownTTLMargin is how long a workload's own controller gets to act on the workload's own TTL, before gleaner does.
const ownTTLMargin = 5 * time.Minute

// workload evaluates a Job, a Pod or a custom resource that runs to an end.
func (e evaluation) workload() Verdict {
	v := e.finishedOrNot()
	if applications := targets(e.o, object.RunsFor); v.Pending() && len(e.o.Owners()) == 0 && len(applications) > 0 {
		v.Checks.Application = &applications[0] // guard: spark-driver
	}
	return v
}

func (e evaluation) finishedOrNot() Verdict {
	usual := e.finished()
	if v, applies := e.evicted(); applies {
		return v
	}
	// These rules are the only ones that can delete unfinished work.
	if v, applies := e.funnelExecutor(usual); applies {
		return v
	}
	leaked, isLeaked := e.leakedPod()
	if leaked.Pending() {
		return leaked
	}
	if v, applies := e.stuck(); applies {
		return v
	}
	if isLeaked {
		return leaked
	}
	if v, applies := e.withoutService(); applies {
		return v
	}
	return usual
}

// finished applies what keeps a workload whatever its TTL, and then the TTL.
func (e evaluation) finished() Verdict {
	o, marks := e.o, e.o.Marks()
	if problem := o.ExpressionError(); problem != "" {
		return keep(BadExpression, "A CEL expression of its kind failed on it: %q.", problem)
	}
	if o.Finish == nil {
		return keep(Unfinished, "It has not finished.")
	}
	for _, owner := range o.Owners() {
		// A Pod is its owner's record of what ran, so --allow-owner does not apply to Pods.
		if o.Kind == kinds.Pod || !e.allows(owner.Type) { // guard: workload-owner
			return owned(owner)
		}
	}
	switch hold := o.Finish.Retention().Hold; {
	case marks.Managed != "" && len(o.Owners()) == 0 && !marks.TTL.Set:
		return managed(marks.Managed)
	case hold != "": // guard: holds
		return keep(Held, "%s", hold)
	}
	return e.afterTTL()
}

// outcome holds what differs between a workload that succeeded and one that failed.
type outcome struct {
	reason Reason
	// state starts the verdict's message.
	state        string
	flag         string
	flagTTL      time.Duration
	mark         string
	namespaceTTL object.TTL
}

func (e evaluation) outcome() outcome {
	if e.o.Finish.Failed {
		return outcome{Failed, "It failed", "--failed-ttl", e.FailedTTL, object.FailedTTLMark, e.namespaceMarks().FailedTTL}
	}
	return outcome{Succeeded, "It succeeded", "--succeeded-ttl", e.SucceededTTL, object.SucceededTTLMark, e.namespaceMarks().SucceededTTL}
}

// afterTTL prefers a TTL that is set on the workload itself to the defaults.
func (e evaluation) afterTTL() Verdict {
	finish, mark, outcome := e.o.Finish, e.o.Marks().TTL, e.outcome()
	switch own := finish.OwnTTL; {
	case finish.At.IsZero(): // guard: no-finish-time
		return keep(NoFinishTime, "%s, but does not say when.", outcome.state)
	case mark.Problem != "": // guard: bad-ttl
		return keep(BadTTL, "%s.", mark.Problem)
	case mark.Set:
		return e.expire(TTLMark, finish.At, mark.Value, outcome.state, object.TTLMark)
	case own.Problem != "":
		return keep(BadTTL, "%s, but %s.", outcome.state, own.Problem)
	case own.Set:
		ttl := min(own.Value, duration.Never-ownTTLMargin) + ownTTLMargin
		return e.expire(OwnTTL, finish.At, ttl, outcome.state, "its own "+ownTTLField(e.o.Kind)+" plus five minutes")
	case finish.Pods == object.KeepsPods: // guard: clean-pod-policy
		return keep(KeepPods, "%s, and its cleanPodPolicy asks that its Pods stay.", outcome.state)
	}
	return e.afterDefaultTTL(outcome)
}

// afterDefaultTTL applies the Namespace's TTL or else the flag's, but no less than the workload's minTTL.
func (e evaluation) afterDefaultTTL(outcome outcome) Verdict {
	finish, minTTL := e.o.Finish, e.o.Finish.Retention().MinTTL
	switch {
	case minTTL.Problem != "":
		return keep(BadTTL, "%s, but %s.", outcome.state, minTTL.Problem)
	case outcome.namespaceTTL.Problem != "":
		v := keep(BadTTL, "On its Namespace, %s.", outcome.namespaceTTL.Problem)
		v.ByNamespace = true
		return v
	case e.KeepLast > 0 && e.facts.AmongLast(e.o, e.KeepLast):
		return keep(KeepLast, "%s, and --keep-last spares the last %d of the group %.100q.", outcome.state, e.KeepLast, finish.Group.Name)
	}
	ttl, source := outcome.flagTTL, outcome.flag
	if outcome.namespaceTTL.Set {
		ttl, source = outcome.namespaceTTL.Value, "its Namespace's "+outcome.mark
	}
	if minTTL.Value > ttl { // guard: min-ttl
		ttl, source = minTTL.Value, "the minTTL that its kind gives it"
	}
	ttl, source = e.atLeastForAirflow(ttl, source)
	v := e.expire(outcome.reason, finish.At, ttl, outcome.state, source)
	v.ByNamespace = outcome.namespaceTTL.Set
	if v.Action == Delete && e.KeepLast > 0 {
		v.Checks.Newer = e.facts.LastOfGroup(e.o, e.KeepLast)
	}
	return v
}

func (r *Rules) allows(owner schema.GroupKind) bool {
	return slices.ContainsFunc(r.AllowOwners, func(allowed schema.GroupKind) bool {
		return strings.EqualFold(allowed.Group, owner.Group) &&
			(strings.EqualFold(allowed.Kind, owner.Kind) || strings.EqualFold(allowed.Kind, owner.Kind+"s"))
	})
}

// noteOwnTTL warns whoever relies on a mark that the workload's own controller may delete it all the same.
func (e evaluation) noteOwnTTL(v Verdict) Verdict {
	if e.o.HasOwnTTL && (v.Reason == KeepMark || v.Reason == BadMark || v.Reason == TTLMark || v.Reason == BadTTL || v.Reason == Managed) {
		v.Message += " No mark stops Kubernetes from acting on its " + ownTTLField(e.o.Kind) + "."
	}
	return v
}

func ownTTLField(kind *kinds.Kind) string {
	switch w := kind.Workload; {
	case w != nil && w.OwnTTL.Field != nil:
		return w.OwnTTL.Field[len(w.OwnTTL.Field)-1]
	case w != nil && w.OwnTTL.CEL != nil:
		return "TTL"
	}
	return "ttlSecondsAfterFinished"
}
