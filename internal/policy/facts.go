package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gleaner/internal/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Fact is one thing that a verdict rests on.
type Fact struct{ Name, Value string }

// Describe lists what the rules read of o and of the objects around it.
func (r *Rules) Describe(o *object.Object, facts Facts) []Fact {
	j := judgement{Rules: r, o: o, facts: facts}
	var list []Fact
	add := func(name string, values ...string) {
		slices.Sort(values)
		if len(values) == 0 {
			values = []string{"none"}
		} else if len(values) > 10 {
			values = append(values[:10], fmt.Sprintf("and %d more", len(values)-10))
		}
		list = append(list, Fact{name, strings.Join(values, "; ")})
	}
	if o.Kind.Rule == kinds.WorkloadRule {
		add("Finished", describeFinish(o.Finish))
		if f := o.Finish; f != nil {
			add("Own TTL", describeTTL(ownTTLField(o.Kind), f.OwnTTL)...)
			if f.Group != nil {
				add("Group", f.Group.Name)
			}
		}
	}
	var owners, parents, users, endpoints []string
	for _, owner := range o.Owners() {
		owners = append(owners, owner.Type.String()+" "+owner.Name)
	}
	if o.Kind != kinds.EndpointSlice || len(owners) > 0 {
		add("Owners", owners...)
	}
	add("Marks", describeMarks(o.Marks())...)
	add("Namespace's marks", describeMarks(j.namespaceMarks())...)
	for _, l := range j.parents() {
		state := ", which is gone"
		if j.existing([]object.Link{l}) != nil {
			state = ", which exists"
		}
		parents = append(parents, describe(l)+state)
	}
	if o.Kind.Rule != kinds.WorkloadRule || len(parents) > 0 {
		add("Belongs to", parents...)
	}
	if o.Kind == kinds.Service {
		for _, slice := range liveSlices(o, facts) {
			endpoints = append(endpoints, slice.Name+map[bool]string{true: ", with endpoints", false: ", empty"}[slice.HasEndpoints])
		}
		add("Slices", endpoints...)
	}
	if o.Kind == kinds.Service || o.Kind.Rule == kinds.CompanionRule {
		for user := range facts.Linked(o.Key, object.Uses) {
			users = append(users, user.Kind.Kind+" "+user.Name)
		}
		add("Watched users", users...)
	}
	return list
}

func describeFinish(f *object.Finish) string {
	if f == nil {
		return "no"
	}
	outcome := map[bool]string{false: "succeeded", true: "failed"}[f.Failed]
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

func describeMarks(m object.Marks) []string {
	marks := slices.Concat(describeTTL(object.TTLMark, m.TTL), describeTTL(object.SucceededTTLMark, m.SucceededTTL), describeTTL(object.FailedTTLMark, m.FailedTTL))
	if m.Keep {
		marks = append(marks, object.KeepMark)
	}
	if m.Managed != "" {
		marks = append(marks, m.Managed+" (a managed marker)")
	}
	return marks
}

// Change says what would lead to another verdict than one with the given reason.
func Change(reason Reason) string {
	reasons := Reasons()
	return strings.ReplaceAll(reasons[slices.IndexFunc(reasons, func(d Description) bool { return d.Reason == reason })].Change, "`", "")
}
