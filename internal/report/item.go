// Package report prints verdicts as tables, JSON and YAML.
package report

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/store"
)

// Item is one object in -o json and -o yaml. Programs rely on its JSON field names, which must never change.
type Item struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
	Action     string `json:"action"`
	Reason     string `json:"reason"`
	Message    string `json:"message"`
	// Rule is left out if no rule of the config file applies.
	Rule string `json:"rule,omitempty"`
	// Marker is set only for the reason managed.
	Marker string `json:"marker,omitempty"`
	// Convention is set if that marker would not count under this --convention.
	Convention string `json:"convention,omitempty"`
	// Stalled says what alone keeps an unfinished Job running, which can only be "sidecar".
	Stalled string `json:"stalled,omitempty"`
	// DeleteAt is left out for a kept object.
	DeleteAt time.Time `json:"deleteAt,omitzero"`
	// DeletedAt is set only in the history.
	DeletedAt time.Time `json:"deletedAt,omitzero"`
	// Failure is set only in the history and by explain.
	Failure
	// Archive and the next four fields are set only in the history. They are those of store.Deletion.
	Archive    string      `json:"archive,omitempty"`
	Labels     *labels.Set `json:"labels,omitempty"`
	Pods       *int        `json:"pods,omitempty"`
	ClaimBytes int64       `json:"claimBytes,omitempty"`
	FreedBytes int64       `json:"freedBytes,omitempty"`
	// Follows, which is KIND/NAME, and ExpectedAt are set only in the list of followers.
	Follows    string    `json:"follows,omitempty"`
	ExpectedAt time.Time `json:"expectedAt,omitzero"`
	// Change and Before are set only by plan --diff.
	Change Change  `json:"change,omitempty"`
	Before *Before `json:"before,omitempty"`
	// FlagKind is the kind as --kinds spells it. Tables show it, since two groups can share a Kind.
	FlagKind string `json:"-"`
}

// NewItem describes a verdict.
func NewItem(o *object.Object, v policy.Verdict) Item {
	item := Item{
		APIVersion: o.Kind.APIVersion(), Kind: o.Kind.Kind, FlagKind: o.Kind.Name,
		Namespace: o.Namespace, Name: o.Name, UID: string(o.UID()),
		Action: string(v.Action), Reason: string(v.Reason), Message: v.Message,
		Rule: v.Rule, Marker: v.Marker, Stalled: v.Stalled, DeleteAt: seconds(v.DeleteAt),
	}
	if v.Marker != "" {
		item.Convention = o.Marks().MarkerDetail().Convention
	}
	return item
}

// StoredItem describes a pending deletion or, if d.At is set, an entry of the history.
func StoredItem(d store.Deletion, now time.Time) Item {
	action := policy.Delete
	if d.At.IsZero() && now.Before(d.DeleteAt) {
		action = policy.Wait
	}
	var known *labels.Set
	if d.Labels != nil {
		known = new(labels.Set(d.Labels))
	}
	return Item{
		APIVersion: d.APIVersion, Kind: d.APIKind, FlagKind: d.Kind, Namespace: d.Namespace, Name: d.Name, UID: d.UID,
		Action: string(action), Reason: d.Reason, Message: d.Message, Rule: d.Rule, DeleteAt: seconds(d.DeleteAt),
		DeletedAt: seconds(d.At), Failure: Failure{d.FailureReason, d.Exit}, Archive: d.Archive,
		Labels: known, Pods: d.Pods, ClaimBytes: d.ClaimBytes, FreedBytes: d.FreedBytes,
	}
}

func seconds(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

// Compare orders items by namespace, kind and name.
func Compare(a, b Item) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.FlagKind, b.FlagKind), cmp.Compare(a.Name, b.Name))
}
