package tracker

import (
	"unique"

	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// This file serves the features that act on a workload's Pods: --pod-ttl, and the archiving of a log as it ends.

// enqueuePodsBelow queues the Pods for which a change to o, which may be nil, can matter.
func (t *Tracker) enqueuePodsBelow(o *object.Object) {
	if !t.followsPods || o == nil || o.Kind == kinds.Namespace {
		return
	}
	never := func(*object.Object) bool { return false }
	for _, member := range t.index.Cascade(o, index.Outlook{Gone: never, Stays: never}).Members {
		if member.HasLogToSave() {
			t.enqueue(member.Key)
		}
	}
}

// isPending reports whether the last verdict on o was to delete it.
func (t *Tracker) isPending(o *object.Object) bool {
	s := t.states.of(o.Key, o.UID())
	if s == nil || s.countedAs == (unique.Handle[series]{}) {
		return s != nil && s.deleted
	}
	return policy.Verdict{Action: s.countedAs.Value().action}.Pending()
}

// Early returns the cached object, or nil, and what is to be archived of it now.
func (t *Tracker) Early(key object.Key) (*object.Object, policy.Early) {
	t.mu.Lock()
	defer t.mu.Unlock()
	o := t.index.Get(key)
	if o == nil || !t.health.cachesSynced(key) {
		return o, policy.Early{}
	}
	return o, t.env.Policy.Early(o, t.index, t.now())
}

// Holds reports whether some version of o is cached.
func (t *Tracker) Holds(o *object.Object) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	cached := t.index.Get(o.Key)
	return cached != nil && cached.UID() == o.UID()
}
