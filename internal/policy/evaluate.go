package policy

import (
	"time"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// evaluation is the input of a rule.
type evaluation struct {
	*Rules
	o      *object.Object
	facts  Facts
	memory Memory
	now    time.Time

	ignoreNamespaceMarks bool
}

// Evaluate returns the verdict on o.
func (r *Rules) Evaluate(o *object.Object, facts Facts, memory Memory, now time.Time) Verdict {
	return evaluation{Rules: r, o: o, facts: facts, memory: memory, now: now}.verdict()
}

// EvaluateWithoutNamespaceMarks returns the verdict that o would have if its Namespace had no marks.
func (r *Rules) EvaluateWithoutNamespaceMarks(o *object.Object, facts Facts, memory Memory, now time.Time) Verdict {
	return evaluation{Rules: r, o: o, facts: facts, memory: memory, now: now, ignoreNamespaceMarks: true}.verdict()
}

func (e evaluation) namespaceMarks() object.Marks {
	if namespace := e.facts.Get(object.NamespaceKey(e.o.Namespace)); namespace != nil && !e.ignoreNamespaceMarks {
		return namespace.Marks()
	}
	return object.Marks{}
}

// verdict applies what keeps an object of any kind, and then the kind's own rule.
func (e evaluation) verdict() Verdict {
	o := e.o
	switch {
	case e.Excludes(o.Key, o, e.facts) != "": // guard: scope
		return Verdict{}
	case o.Terminating: // guard: terminating
		return keep(Terminating, "It is already being deleted.")
	case o.OrphanFinalizer: // guard: orphan-finalizer
		return keep(OrphanFinalizer, "It has the orphan finalizer, which a DELETE from gleaner would strip.")
	case o.Marks().Keep: // guard: keep-mark
		return e.noteOwnTTL(keep(KeepMark, "It is marked %s.", object.KeepMark))
	case e.namespaceMarks().Keep: // guard: namespace-keep-mark
		v := e.noteOwnTTL(keep(KeepMark, "Its Namespace is marked %s.", object.KeepMark))
		v.ByNamespace = true
		return v
	case o.Marks().Bad != "": // guard: bad-mark
		return e.noteOwnTTL(keep(BadMark, "It has %s.", o.Marks().Bad))
	case e.namespaceMarks().Bad != "": // guard: namespace-bad-mark
		v := keep(BadMark, "Its Namespace has %s.", e.namespaceMarks().Bad)
		v.ByNamespace = true
		return v
	}
	switch o.Kind.Rule {
	case kinds.WorkloadRule:
		return e.noteOwnTTL(e.workload())
	case kinds.ServiceRule:
		return e.service()
	case kinds.EndpointSliceRule:
		return e.endpointSlice()
	case kinds.CompanionRule:
		return e.companion()
	default:
		return Verdict{}
	}
}

func owned(owner object.Owner) Verdict {
	return keep(Owned, "It is owned by %.80q, and goes with its owner.", owner.Type.Kind+"/"+owner.Name)
}

func managed(marker string) Verdict {
	return keep(Managed, "It carries %s, so a deployment tool would create it again.", marker)
}
