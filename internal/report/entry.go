package report

import (
	"time"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// Follow is the action that tables show for a follower. In JSON a follower's action is keep, as the rules have it.
const Follow = "follow"

// ShownAction is the item's action in a table.
func (item Item) ShownAction() string {
	if item.Follows != "" {
		return Follow
	}
	return item.Action
}

// Entry is what a plan knows about one object. The daemon sends it to the commands as JSON.
type Entry struct {
	Item Item
	// Kind is Item.FlagKind, which JSON leaves out.
	Kind string
	// HasVerdict is false for a follower that is out of gleaner's scope, and that only Kubernetes will delete.
	HasVerdict bool
	// Finished is zero for anything but a finished workload.
	Finished time.Time `json:",omitzero"`
	// Bytes and Erased are set for a claim.
	Bytes  int64 `json:",omitempty"`
	Erased bool  `json:",omitempty"`
	// Label is nil until WithLabel sets it.
	Label *LabelValue `json:",omitempty"`

	// object is nil in an entry that a daemon has sent.
	object *object.Object
}

// LabelValue is one label of an object. Value is empty if the object lacks it, or if its labels are Unknown.
type LabelValue struct {
	Value   string `json:",omitempty"`
	Unknown bool   `json:",omitempty"`
}

// WithLabel adds the object's label with the given key, unless that is empty.
func (e Entry) WithLabel(key string) Entry {
	if key != "" && e.object != nil && e.Goes() {
		set := e.object.Labels()
		e.Label = &LabelValue{Value: set[key], Unknown: set == nil}
	}
	return e
}

// ExpectedDeletion says when a follower is expected to go. It is zero for any other object.
type ExpectedDeletion struct {
	Follows *object.Object
	At      time.Time
}

// NewEntry describes an object that has a verdict, or is a follower, or both.
func NewEntry(o *object.Object, v policy.Verdict, expected ExpectedDeletion) Entry {
	e := Entry{Kind: o.Kind.Name, HasVerdict: v.Action != policy.None, Bytes: o.Storage(), object: o}
	if !e.HasVerdict && o.Kind == kinds.PV {
		v = policy.Verdict{Action: policy.Keep, Reason: policy.ClaimExists,
			Message: "Kubernetes deletes it, and erases its data, once its claim is gone."}
	} else if !e.HasVerdict {
		v = policy.Verdict{Action: policy.Keep, Reason: policy.Owned, Message: "Kubernetes deletes it with its owner."}
	}
	e.Item = NewItem(o, v)
	if expected.Follows != nil {
		e.Item.Follows, e.Item.ExpectedAt = expected.Follows.Ref(), seconds(expected.At)
	}
	if o.Finish != nil {
		e.Finished = o.Finish.At
	}
	return e
}

// Goes reports whether the object is due, waiting or a follower.
func (e Entry) Goes() bool { return e.Item.ShownAction() != string(policy.Keep) }

// IsOnlyCounted is true of the Pods that go with their workloads, unless Pods are turned on. They would outnumber all
// other rows.
func (e Entry) IsOnlyCounted() bool { return !e.HasVerdict && e.Kind == kinds.Pod.Name }
