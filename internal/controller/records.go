package controller

import (
	"context"
	"hash/maphash"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/store"
)

const (
	// flushDelay gathers changes into one write. A crash loses at most this much, plus the write under way.
	flushDelay = 20 * time.Millisecond
	flushRetry = 2 * time.Second
	// flushAt bounds a transaction, and so the memory that a backlog takes at the start.
	flushAt = 2048
	// expireEvery is how often an idle store drops old history.
	expireEvery = time.Hour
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

// flush writes the store. If it has been replaced for damage, every clock restarts and is recorded anew.
func (c *Controller) flush() error {
	err := c.Store.Flush()
	c.mu.Lock()
	defer c.mu.Unlock()
	// The damage may have been met by another caller's flush.
	if resets := c.Store.Stats().Resets; resets != c.resets {
		c.resets = resets
		for key, e := range c.entries {
			e.clock = policy.Clock{}
			c.dropRecord(key, e)
		}
		c.enqueueAll(c.canJudge)
	}
	return err
}

// relieveStore slows a worker down to the disk's speed. A failing store is left to keepFlushing.
func (c *Controller) relieveStore() {
	if stats := c.Store.Stats(); stats.Staged >= flushAt && !stats.Failing {
		_ = c.flush()
	}
}

func (c *Controller) keepFlushing(ctx context.Context) {
	expire := time.NewTicker(expireEvery)
	defer expire.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-expire.C:
			c.Store.Expire()
		case <-c.Store.Changed():
		}
		delay := flushDelay
		if failing {
			delay = flushRetry
		}
		if c.Clock.Sleep(ctx, delay) != nil {
			return
		}
		err := c.flush()
		if err != nil {
			c.Log.Error("cannot write the store; nothing is deleted until it works, so check its disk", "error", err)
		} else if failing {
			c.Log.Info("the store can be written again")
		}
		failing = err != nil
	}
}
