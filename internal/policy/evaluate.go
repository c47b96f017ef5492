package policy

import (
	"cmp"
	"slices"
	"time"

	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// evaluation is the input of a rule.
type evaluation struct {
	*Policy
	// Settings are those that apply to the object. They hide the top-level ones of the Policy.
	*Settings
	// ruleIsKnown is false if the Namespace's labels, which decide the Settings, are not known.
	ruleIsKnown bool
	o           *object.Object
	facts       *index.Index
	memory      Memory
	now         time.Time
	// gone is true of the objects that a forecast takes as deleted.
	gone func(object.Key) bool
}

func (r *Policy) newEvaluation(o *object.Object, facts *index.Index, memory Memory, now time.Time) evaluation {
	settings, known := r.SettingsOf(o, facts.Namespace(o.Namespace))
	return evaluation{
		Policy: r, Settings: settings, ruleIsKnown: known, o: o, facts: facts, memory: memory, now: now, gone: nothing,
	}
}

// of returns the evaluation of another object at the same moment, without what is remembered of that object.
func (e evaluation) of(other *object.Object) evaluation {
	of := e.newEvaluation(other, e.facts, Memory{}, e.now)
	of.gone = e.gone
	return of
}

func nothing(object.Key) bool { return false }

// Evaluate returns the verdict on o.
func (r *Policy) Evaluate(o *object.Object, facts *index.Index, memory Memory, now time.Time) Verdict {
	return r.newEvaluation(o, facts, memory, now).verdict()
}

// EvaluateAfter returns the verdict that o will have once some other objects are gone.
func (r *Policy) EvaluateAfter(
	gone func(object.Key) bool, o *object.Object, facts *index.Index, memory Memory, now time.Time,
) Verdict {
	e := r.newEvaluation(o, facts, memory, now)
	e.gone = gone
	return e.verdict()
}

func (e evaluation) namespaceMarks() object.Marks {
	if namespace := e.facts.Namespace(e.o.Namespace); namespace != nil {
		return namespace.Marks()
	}
	return object.Marks{}
}

// marksOf returns the marks of o, with the managed markers of its rule.
func (e evaluation) marksOf(o *object.Object) object.Marks {
	settings := e.Settings
	if o != e.o {
		settings, _ = e.SettingsOf(o, e.facts.Namespace(o.Namespace))
	}
	if settings.SetByRule["managed-marker"] == "" {
		return o.Marks()
	}
	return o.MarksUnder(slices.IndexFunc(e.Named, func(rule *Rule) bool { return &rule.Settings == settings }))
}

func (e evaluation) marks() object.Marks { return e.marksOf(e.o) }

func (e evaluation) verdict() Verdict {
	if e.Excludes(e.o.Key, e.o, e.facts) != "" { // guard: scope
		return Verdict{}
	}
	v := e.withNotice(e.beforeNotice())
	v.Rule, v.Comebacks = cmp.Or(v.Rule, e.Rule), e.memory.Comebacks
	return v
}

// beforeNotice adds to the verdict on the object alone what keeps its cascade.
func (e evaluation) beforeNotice() Verdict {
	v := e.unlessOwnerGoesFirst(e.alone())
	switch {
	case v.Pending() && e.o.Kind == kinds.Namespace:
		v = e.unlessContentsKeep(v)
	case v.Pending() && e.o.Kind.HasCascade():
		v = e.unlessCascadeKeeps(v)
	}
	if v.Pending() {
		v = e.withArchive(v)
	}
	return e.noteOwnTTL(v)
}

// alone applies what keeps an object of any kind, and then the kind's own rule. It builds no cascade.
func (e evaluation) alone() Verdict {
	o := e.o
	switch {
	case o.Terminating: // guard: terminating
		return keep(Terminating, "It is already being deleted.")
	case o.OrphanFinalizer: // guard: orphan-finalizer
		return keep(OrphanFinalizer, "It has the orphan finalizer, which a DELETE from gleaner would strip.")
	case o.Kind == kinds.Namespace && e.isProtected(o.Name): // guard: protected-namespace
		return keep(Protected, "It is the namespace default, one of Kubernetes' own, or gleaner's own.")
	case o.Marks().Keep: // guard: keep-mark
		return keep(KeepMark, "It is marked %s.", object.KeepMark)
	case e.namespaceMarks().Keep: // guard: namespace-keep-mark
		v := keep(KeepMark, "Its Namespace is marked %s.", object.KeepMark)
		v.ByNamespace = true
		return v
	case o.Marks().Bad != "": // guard: bad-mark
		return keep(BadMark, "It has %s.", o.Marks().Bad)
	case e.namespaceMarks().Bad != "": // guard: namespace-bad-mark
		v := keep(BadMark, "Its Namespace has %s.", e.namespaceMarks().Bad)
		v.ByNamespace = true
		return v
	case !e.ruleIsKnown: // guard: namespace-labels-unknown
		return keep(KeepRule, "Its Namespace is gone, so gleaner cannot tell whether the rule %q matches it.", e.Rule)
	case e.Keep: // guard: keep-rule
		return keep(KeepRule, "The rule %q keeps it.", e.Rule)
	}
	v := e.withExpiry(e.byRuleOfKind())
	if v.Pending() {
		v = e.notBefore(v, o.Marks().Janitor()) // guard: janitor
	}
	return v
}

func (e evaluation) byRuleOfKind() Verdict {
	switch e.o.Kind.Category {
	case kinds.WorkloadCategory:
		return e.workload()
	case kinds.ServiceCategory:
		return e.service()
	case kinds.EndpointSliceCategory:
		return e.endpointSlice()
	case kinds.CompanionCategory:
		return e.companion()
	case kinds.ExpiryCategory:
		return keep(NoExpiry, "It has no %s or %s, and no rule gives it a maxAge.", object.ExpiresMark, object.MaxAgeMark)
	default:
		return Verdict{}
	}
}

func owned(owner object.Owner) Verdict {
	return keep(Owned, "It is owned by %s, and goes with its owner.", quoted(owner))
}

func managed(marks object.Marks) (v Verdict) {
	detail := marks.MarkerDetail()
	switch {
	case detail.Applier != "":
		v = keep(Managed, "The field manager %q applied it (%s), so that program may create it again. "+
			"To exempt that program, give --managed-marker=manager:%[1]s-.", detail.Applier, marks.Managed)
	case detail.Convention != "":
		v = keep(Managed, "It carries %s, so a deployment tool may create it again. But its launcher seems to have "+
			"set that marker. To ignore such markers, give --convention=%s.", marks.Managed, detail.Convention)
	default:
		v = keep(Managed, "It carries %s, so a deployment tool or an operator may create it again. "+
			"To exempt that marker, give --managed-marker=%[1]s-.", marks.Managed)
	}
	v.Marker = marks.Managed
	return v
}

// use finds the users of an object in the caches.
func (e evaluation) use() Use { return Use{Facts: e.facts, Ignored: e.gone} }

// State is the objects and their verdicts at one moment.
type State struct {
	Facts *index.Index
	// Current returns the present verdict on an object, and the memory that went into it.
	Current func(*object.Object) (Verdict, Memory)
	Now     time.Time
}

// where returns the items that pass the test.
func where[T any](items []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !test(item) })
}
