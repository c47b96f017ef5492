package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gleaner/internal/config/duration"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Fact is one thing that a verdict rests on.
type Fact struct{ Name, Value string }

// Assessment is a verdict together with the facts behind it.
type Assessment struct {
	// OutOfScope says why the object has no verdict. If it is set, the other fields are not.
	OutOfScope string
	Object     *object.Object
	Verdict    Verdict
	Facts      []Fact
}

// Assess is Evaluate for gleaner explain. o is nil if no object with the key is cached.
func (r *Policy) Assess(key object.Key, o *object.Object, facts *index.Index, memory Memory, now time.Time) Assessment {
	if why := r.Excludes(key, o, facts); why != "" {
		return Assessment{OutOfScope: why}
	}
	e := r.newEvaluation(o, facts, memory, now)
	a := Assessment{Object: o, Verdict: e.verdict(), Facts: e.describe()}
	var goes []string
	for _, member := range a.Verdict.Cascade.Members {
		if a.Verdict.Cascade.Takes(member.Key) {
			goes = append(goes, member.Ref())
		}
	}
	if goes != nil {
		a.Facts = append(a.Facts, newFact("Goes with it", goes...))
	}
	return a
}

func newFact(name string, values ...string) Fact {
	const maxValues = 10
	slices.Sort(values)
	if len(values) == 0 {
		values = []string{"none"}
	} else if len(values) > maxValues {
		values = append(values[:maxValues], fmt.Sprintf("and %d more", len(values)-maxValues))
	}
	return Fact{name, strings.Join(values, "; ")}
}

// describe lists what the rules read of the object and of the objects around it.
func (e evaluation) describe() (list []Fact) {
	o, category := e.o, e.o.Kind.Category
	if category == kinds.WorkloadCategory {
		list = e.describeWorkload()
	}
	var owners, parents, users, endpointSlices []string
	for _, owner := range o.Owners() {
		owners = append(owners, owner.Type().String()+" "+owner.Name)
	}
	if category != kinds.EndpointSliceCategory || len(owners) > 0 {
		list = append(list, newFact("Owners", owners...))
	}
	list = append(list, newFact("Marks", describeMarks(o, e.marks())...))
	if o.Kind != kinds.Namespace {
		marks := describeMarks(e.facts.Namespace(o.Namespace), e.namespaceMarks())
		list = append(list, newFact("Namespace's marks", marks...))
	}
	for _, l := range e.servedParents() {
		state := ", which is gone"
		if e.existing(l) != nil {
			state = ", which exists"
		}
		parents = append(parents, describe(l)+state)
	}
	if (category != kinds.WorkloadCategory && category != kinds.ExpiryCategory) || len(parents) > 0 {
		list = append(list, newFact("Belongs to", parents...))
	}
	if category == kinds.ServiceCategory {
		for _, slice := range liveSlices(o.Key, e.facts) {
			state := ", empty"
			if slice.HasEndpoints() {
				state = ", with endpoints"
			}
			endpointSlices = append(endpointSlices, slice.Name+state)
		}
		list = append(list, newFact("EndpointSlices", endpointSlices...))
	}
	if o.Kind.ServesWorkloads() {
		for _, relation := range []object.Relation{object.Uses, object.Subdomain} {
			for user := range e.facts.Linked(o.Key, relation) {
				users = append(users, user.Kind.Kind+" "+user.Name)
			}
		}
		list = append(list, newFact("Used by", users...))
	}
	return list
}

func (e evaluation) describeWorkload() []Fact {
	o := e.o
	if o.ExpressionError() != "" {
		return []Fact{newFact("Finished", "not known")}
	}
	f := o.Finish
	list := []Fact{newFact("Finished", describeFinish(f))}
	if f == nil {
		return list
	}
	list = append(list, newFact("Own TTL", describeTTL(ownTTLField(o.Kind), f.OwnTTL)...))
	if minTTL := f.Retention().MinTTL; minTTL.Set {
		list = append(list, newFact("Minimum TTL", describeTTL("minTTL", minTTL)...))
	}
	if group, _ := e.groupOf(o); group != "" {
		list = append(list, newFact("Group for --keep-last", group))
	}
	return list
}

func describeFinish(f *object.Finish) string {
	if f == nil {
		return "no"
	}
	outcome := "succeeded"
	if f.Failed {
		outcome = "failed"
	}
	if f.At.IsZero() {
		return outcome + ", at a time that it does not give"
	}
	return outcome + " at " + f.At.UTC().Format(time.RFC3339)
}

func describeTTL(name string, ttl object.TTL) []string {
	switch {
	case ttl.Problem != "":
		return []string{name + " (unreadable)"}
	case ttl.Set:
		return []string{name + "=" + duration.Format(ttl.Value)}
	}
	return nil
}

// describeMarks takes a nil object if it has no marks.
func describeMarks(o *object.Object, m object.Marks) []string {
	marks := slices.Concat(describeTTL(object.TTLMark, m.TTL), describeTTL(object.SucceededTTLMark, m.SucceededTTL),
		describeTTL(object.FailedTTLMark, m.FailedTTL))
	if m.Keep {
		marks = append(marks, object.KeepMark)
	}
	if m.Bad != "" {
		marks = append(marks, m.Bad)
	}
	if m.AsksForTime() {
		marks = append(marks, o.Expiry().Mark)
	}
	if m.Managed != "" {
		marks = append(marks, m.Managed+" (a managed marker)")
	}
	return marks
}
