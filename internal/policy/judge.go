package policy

import (
	"iter"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Facts answers a rule's questions about other objects.
type Facts interface {
	Get(key object.Key) *object.Object
	ByUID(namespace string, uid types.UID) *object.Object
	Linked(target object.Key, relation object.Relation) iter.Seq[*object.Object]
	AmongLast(o *object.Object, n int) bool
	// Complete is asked only of a kind that a rule can do without.
	Complete(kind *kinds.Kind) bool
}

// Rules holds the flags that verdicts depend on.
type Rules struct {
	Scope
	SucceededTTL      time.Duration
	FailedTTL         time.Duration
	OrphanGrace       time.Duration
	AllowOwners       []schema.GroupKind
	MissingServiceTTL time.Duration
	Adopt             bool
	KeepLast          int
}

// Reads lists the kinds whose caches must be filled before an object of kind k is judged.
func (r *Rules) Reads(k *kinds.Kind) kinds.Set {
	reads := kinds.Set{k, kinds.Namespace}
	switch {
	case k == kinds.Service:
		reads = reads.With(kinds.Job, kinds.EndpointSlice).With(r.Kinds.Where((*kinds.Kind).HasCleanPodPolicy)...)
	case k == kinds.EndpointSlice, k == kinds.Job && r.MissingServiceTTL != duration.Never:
		reads = reads.With(kinds.Service)
	case k.Rule == kinds.CompanionRule:
		reads = reads.With(kinds.Job)
	}
	// Bindings and claims that are not watched are still found at confirmation.
	if holder := map[*kinds.Kind]*kinds.Kind{kinds.Role: kinds.RoleBinding, kinds.Volume: kinds.Claim}[k]; r.Kinds.Has(holder) {
		reads = reads.With(holder)
	}
	return reads
}

// Cached lists every kind that the rules read.
func (r *Rules) Cached() kinds.Set {
	all := r.Kinds
	for _, k := range r.Kinds {
		all = all.With(r.Reads(k)...)
	}
	return all
}

// judgement is the input of a rule.
type judgement struct {
	*Rules
	o     *object.Object
	facts Facts
	clock Clock
	now   time.Time
	// byFlags leaves the Namespace's marks out.
	byFlags bool
}

// Judge returns the verdict on o. clock is the Clock of the last verdict on the same UID, or zero.
func (r *Rules) Judge(o *object.Object, facts Facts, clock Clock, now time.Time) Verdict {
	return judgement{Rules: r, o: o, facts: facts, clock: clock, now: now}.verdict()
}

// JudgeByFlags returns the verdict that o would have if its Namespace had no marks.
func (r *Rules) JudgeByFlags(o *object.Object, facts Facts, now time.Time) Verdict {
	return judgement{Rules: r, o: o, facts: facts, now: now, byFlags: true}.verdict()
}

func (j judgement) namespaceMarks() object.Marks {
	if namespace := j.facts.Get(object.NamespaceKey(j.o.Namespace)); namespace != nil && !j.byFlags {
		return namespace.Marks()
	}
	return object.Marks{}
}

func (j judgement) verdict() Verdict {
	o := j.o
	switch {
	case j.Excludes(o.Key, o, j.facts) != "":
		return Verdict{}
	case o.Terminating:
		return keep(Terminating, "It is already being deleted.")
	case o.OrphanFinalizer:
		return keep(OrphanFinalizer, "It has the orphan finalizer, which a DELETE from gleaner would strip.")
	case o.Marks().Keep:
		return j.noteOwnTTL(keep(KeepMark, "It is marked %s.", object.KeepMark))
	case j.namespaceMarks().Keep:
		v := j.noteOwnTTL(keep(KeepMark, "Its Namespace is marked %s.", object.KeepMark))
		v.ByNamespace = true
		return v
	}
	switch o.Kind.Rule {
	case kinds.WorkloadRule:
		return j.noteOwnTTL(j.workload())
	case kinds.ServiceRule:
		return j.service()
	case kinds.SliceRule:
		return j.slice()
	case kinds.CompanionRule:
		return j.companion()
	case kinds.Evidence:
	}
	return Verdict{}
}

func owned(owner object.Owner) Verdict {
	return keep(Owned, "It is owned by %.80q, and goes with its owner.", owner.Type.Kind+"/"+owner.Name)
}

func managed(marker string) Verdict {
	return keep(Managed, "It carries %s, so a deployment tool would create it again.", marker)
}
