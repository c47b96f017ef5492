// Package record converts between verdicts and the records that the store and the log hold.
package record

import (
	"time"
	"unique"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/store"
)

// Ref is the store's name for key.
func Ref(key object.Key) store.Ref {
	return store.Ref{Kind: key.Kind.Name, Namespace: key.Namespace, Name: key.Name}
}

// New describes the verdict on o.
func New(o *object.Object, v policy.Verdict) store.Record {
	return store.Record{
		Ref: Ref(o.Key), UID: string(o.UID()), APIVersion: o.Kind.APIVersion(), APIKind: o.Kind.Kind,
		Reason: string(v.Reason), Message: v.Message, Rule: v.Rule,
		Since: v.Since, Fingerprint: v.Timer.Fingerprint, DeleteAt: v.DeleteAt,
	}
}

// Exit is nil for a failure of which no Pod tells.
func Exit(failure object.Failure) *store.Exit {
	if failure.Exit == (object.Exit{}) {
		return nil
	}
	return new(store.Exit(failure.Exit))
}

// Key returns the key of a stored record, if the record's kind is one of enabled.
func Key(r store.Ref, apiVersion string, enabled kinds.Set) (object.Key, bool) {
	for _, kind := range enabled {
		if kind.Name == r.Kind && kind.APIVersion() == apiVersion {
			return object.Key{Kind: kind, Namespace: unique.Make(r.Namespace).Value(), Name: r.Name}, true
		}
	}
	return object.Key{}, false
}

// Timer returns the grace timer that r holds. It is zero for a workload's record, whose TTL counts from its finish.
func Timer(r store.Record) policy.GraceTimer {
	if r.Fingerprint == 0 {
		return policy.GraceTimer{}
	}
	return policy.GraceTimer{Since: r.Since, Fingerprint: r.Fingerprint}
}

// Memory returns what the store remembers about o.
// Either argument may be nil, or about another object of the same name.
func Memory(o *object.Object, pending *store.Record, note *store.Note) (memory policy.Memory) {
	if note != nil && note.UID == string(o.UID()) {
		memory = Noted(*note)
	}
	if pending != nil && pending.UID == string(o.UID()) {
		memory.Timer = Timer(*pending)
	}
	return memory
}

// Noted returns the part of an object's memory that its note holds.
func Noted(note store.Note) policy.Memory {
	return policy.Memory{
		SeenParents: note.SeenParents, NoticeSince: note.NoticeSince, Comebacks: note.Comebacks,
		Suspension: policy.Suspension{Lasts: note.IsSuspended, Ended: note.ResumedAt},
	}
}

// LogAttrs returns the attributes of a log line about one object.
func LogAttrs(r store.Record) []any {
	attrs := []any{"kind", r.Kind, "namespace", r.Namespace, "name", r.Name, "uid", r.UID}
	attrs = append(attrs, "reason", r.Reason, "message", r.Message)
	if r.Rule != "" {
		attrs = append(attrs, "rule", r.Rule)
	}
	if !r.Since.IsZero() {
		attrs = append(attrs, "since", r.Since.UTC().Format(time.RFC3339))
	}
	return attrs
}
