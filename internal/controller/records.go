package controller

import (
	"hash/maphash"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/store"
)

var hashSeed = maphash.MakeSeed()

func ref(key object.Key) store.Ref {
	return store.Ref{Kind: key.Kind.Name, Namespace: key.Namespace, Name: key.Name}
}

func newRecord(o *object.Object, v policy.Verdict) store.Record {
	return store.Record{
		Ref: ref(o.Key), UID: string(o.UID), APIVersion: o.Kind.APIVersion(), APIKind: o.Kind.Kind,
		Reason: string(v.Reason), Message: v.Message,
		Since: v.Since, Fingerprint: v.Clock.Fingerprint, DeleteAt: v.DeleteAt,
	}
}

// hash is never zero, and is the same for a record before and after the disk.
func hash(r store.Record) uint64 {
	r.Since, r.DeleteAt = r.Since.UTC(), r.DeleteAt.UTC()
	return maphash.Comparable(hashSeed, r) | 1
}

// about is the attributes of a log line on one object.
func about(r store.Record) []any {
	attrs := []any{"kind", r.Kind, "namespace", r.Namespace, "name", r.Name, "uid", r.UID, "reason", r.Reason, "message", r.Message}
	if !r.Since.IsZero() {
		attrs = append(attrs, "since", r.Since.UTC().Format(time.RFC3339))
	}
	return attrs
}

// key returns the key of a stored record, if its kind is in scope.
func (c *Controller) key(r store.Record) (object.Key, bool) {
	for _, kind := range c.Rules.Kinds {
		if kind.Name == r.Kind && kind.APIVersion() == r.APIVersion {
			return object.Key{Kind: kind, Namespace: unique.Make(r.Namespace).Value(), Name: r.Name}, true
		}
	}
	return object.Key{}, false
}

func (c *Controller) load() error {
	for r, err := range c.Store.Pending() {
		if err != nil {
			return err
		}
		key, ok := c.key(r)
		if !ok {
			// Nothing would restart the clock of a kind that is not watched.
			c.Store.Drop(r.Ref)
			continue
		}
		c.entries[key] = &entry{uid: types.UID(r.UID), clock: storedClock(r), recorded: hash(r)}
	}
	for d, err := range c.Store.Intents() {
		if err != nil {
			return err
		}
		// The intent of a kind that is out of scope waits in the store until it is back.
		if key, ok := c.key(d.Record); ok {
			c.doubts[key] = d
			c.toSettle.Add(key)
		}
	}
	return nil
}

func storedClock(r store.Record) policy.Clock {
	if r.Fingerprint == 0 {
		return policy.Clock{}
	}
	return policy.Clock{Since: r.Since, Fingerprint: r.Fingerprint}
}

func (c *Controller) record(o *object.Object, e *entry, v policy.Verdict) {
	if !v.Pending() {
		c.dropRecord(o.Key, e)
		return
	}
	r := newRecord(o, v)
	if sum := hash(r); sum != e.recorded {
		c.Store.Put(r)
		e.recorded = sum
	}
}

func (c *Controller) dropRecord(key object.Key, e *entry) {
	if e.recorded != 0 {
		c.Store.Drop(ref(key))
		e.recorded = 0
	}
}
