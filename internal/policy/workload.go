package policy

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// workloadRules are the rules that can take the place of the usual verdict on a workload. The first that applies
// decides. Each is in a file of its own. Nothing but these rules and expiry can delete unfinished work.
var workloadRules = []func(evaluation) (v Verdict, applies bool){
	evaluation.podOfFinishedWorkload,
	evaluation.evicted,
	evaluation.workerGone,
	evaluation.leakedPod,
	evaluation.stuck,
	evaluation.stalledBySidecar,
	evaluation.superseded,
	evaluation.serviceMissing,
}

// workload evaluates a Job, a Pod or a custom resource that runs to an end.
func (e evaluation) workload() Verdict { return e.unlessWorkloadIsNeeded(e.byWorkloadRules()) }

func (e evaluation) unlessWorkloadIsNeeded(v Verdict) Verdict {
	if !v.Pending() {
		return v
	}
	if used, found := e.use().Of(e.o); found {
		return used
	}
	if e.memory.Comebacks >= maxComebacks && !e.o.Marks().TTL.Set { // guard: recreated
		return keep(Recreated, "A Job of this name has come back twice within minutes of gleaner deleting it, "+
			"so something would run it again. To have it deleted all the same, set %s on it.", object.TTLMark)
	}
	if applications := e.o.Targets(object.RunsFor); len(e.o.Owners()) == 0 && len(applications) > 0 {
		v = v.checking(ApplicationOver{applications[0]}) // guard: spark-driver
	}
	return v
}

// maxComebacks allows for a person who runs a Job again just after it has gone.
const maxComebacks = 2

func (e evaluation) byWorkloadRules() Verdict {
	for _, rule := range workloadRules {
		if v, applies := rule(e); applies {
			return v
		}
	}
	return e.finished()
}

// finished applies what keeps a workload whatever its TTL, and then the TTL.
func (e evaluation) finished() Verdict {
	o := e.o
	if problem := o.ExpressionError(); problem != "" {
		return keep(BadExpression, "A CEL expression of its kind failed on it: %q.", problem)
	}
	if o.Finish == nil {
		return keep(Unfinished, "It has not finished.")
	}
	if v, kept := e.keptWhateverTheTime(e.allows, o.Marks().TTL.Set); kept {
		return v
	}
	return e.checkingOwners(e.afterTTL())
}

// keptWhateverTheTime applies owners, managed markers and holds. isAsked is whether the object's author has asked for
// the deletion, which a managed marker then does not prevent.
func (e evaluation) keptWhateverTheTime(allows func(schema.GroupKind) bool, isAsked bool) (Verdict, bool) {
	o, marks, retention := e.o, e.marks(), e.o.Aging().Foreseen
	for _, owner := range o.Owners() {
		// A Pod is its owner's record of what ran, so --allow-owner does not apply to Pods.
		if o.Kind == kinds.Pod || !allows(owner.Type()) { // guard: workload-owner
			return owned(owner), true
		}
	}
	if o.Finish != nil {
		retention = o.Finish.Retention()
	}
	switch task := e.runningTask(o); {
	case marks.Managed != "" && len(o.Owners()) == 0 && !isAsked:
		return managed(marks), true
	case retention.Hold != "": // guard: holds
		return keep(Held, "%s", retention.Hold), true
	case task != nil: // guard: step-of-a-running-task
		return keep(Held, "It is a step of %s, which has not finished, and may yet read it.", task.Ref()).keptBy(task), true
	}
	return e.keptByOwner()
}

// noteOwnTTL warns whoever relies on a mark that the workload's own controller may delete it all the same.
func (e evaluation) noteOwnTTL(v Verdict) Verdict {
	if e.o.HasOwnTTL && v.Reason.Traits().ignoredByOwnTTL {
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
	marks := e.marks()
	return len(e.o.Owners()) > 0 || marks.Managed != "" || marks.TTL.Set
}

// ApplicationMayRead is the verdict on a driver Pod of the Spark operator. If the Pod goes before
// the operator has read it, the application fails and may run again. state says what is known of the application.
func ApplicationMayRead(application object.Key, state string) Verdict {
	return keep(Held, "It is the driver of %s %q, which %s.", application.Kind.Kind, application.Name, state)
}
