package policy

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// workload evaluates a Job, a Pod or a custom resource that runs to an end.
func (e evaluation) workload() Verdict {
	v := e.finishedOrNot()
	if v.Pending() {
		v = e.unlessDependentKept(v)
	}
	if v.Pending() {
		v = e.withArchive(v)
	}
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

func (r *Rules) allows(owner schema.GroupKind) bool {
	return slices.ContainsFunc(r.AllowOwners, func(allowed schema.GroupKind) bool { return isOwnerKind(allowed, owner) })
}

// isOwnerKind ignores letter case, and takes a plural too.
func isOwnerKind(typed, owner schema.GroupKind) bool {
	return strings.EqualFold(typed.Group, owner.Group) && (strings.EqualFold(typed.Kind, owner.Kind) || strings.EqualFold(typed.Kind, owner.Kind+"s"))
}

// noteOwnTTL warns whoever relies on a mark that the workload's own controller may delete it all the same.
func (e evaluation) noteOwnTTL(v Verdict) Verdict {
	if e.o.HasOwnTTL && (v.Reason == KeepMark || v.Reason == KeepRule || v.Reason == DependentKept || v.Reason == BadMark || v.Reason == TTLMark || v.Reason == BadTTL || v.Reason == Managed) {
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

// exemptWhileUnfinished reports whether something other than gleaner decides when an unfinished workload ends.
func (e evaluation) exemptWhileUnfinished() bool {
	marks := e.o.Marks()
	return len(e.o.Owners()) > 0 || marks.Managed != "" || marks.TTL.Set
}
