package deleter

import (
	"sync"
	"time"

	"gleaner/internal/object"
	"gleaner/store"
)

// An intent is the record, written to disk before a DELETE is sent, that gleaner is about to delete an object.
// It counts as one delete against the budget, and after a crash it says which deletions may have happened.
//
//	        begin                the DELETE succeeds
//	 none ────────▶ inFlight ──────────────────────────────▶ deleted: it moves to the history
//	                 │    │      a check fails, or the
//	                 │    │      DELETE is refused
//	no reply,        │    └────────────────────────────────▶ aborted: its budget is given back
//	or a crash       ▼           the object is gone
//	              unconfirmed ─────────────────────────────▶ deleted
//	               │   ▲  │      the object has changed, or
//	               │   │  │      the DELETE has timed out
//	         begin │   │  └────────────────────────────────▶ aborted
//	               │   │ the new attempt ends in any other way
//	               ▼   │         the new DELETE succeeds
//	              retrying ────────────────────────────────▶ deleted
//
// An intent that is deleted or aborted is over, and its object has none again.
type intentState uint8

const (
	// inFlight means that a worker is verifying the deletion, or has sent the DELETE.
	inFlight intentState = iota + 1
	// unconfirmed means that a DELETE may or may not have taken effect.
	unconfirmed
	// retrying is inFlight for an object that also has an earlier DELETE that is unconfirmed.
	retrying
)

type intent struct {
	state intentState
	// deletion is what the store holds.
	deletion store.Deletion
	// earlier is the unconfirmed DELETE, in the state retrying.
	earlier store.Deletion
}

// intents makes every transition between the states of an intent, and stages each in the store.
type intents struct {
	store  *store.Store
	limits Limits

	mu    sync.Mutex
	byKey map[object.Key]intent
}

// begin spends budget and stages a new intent.
func (all *intents) begin(key object.Key, d store.Deletion) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	// Other workers may have spent the last of the budget since this worker passed the rate limit.
	if !all.limits.hasBudget(all.store) { // guard: budget-at-intent
		return deferred("the budget is spent")
	}
	next := intent{state: inFlight, deletion: d}
	if last := all.byKey[key]; last.state == unconfirmed {
		// The store holds one intent for each name, and the earlier object's deletion must not be lost from the history.
		if last.deletion.UID != d.UID { // guard: unconfirmed-delete-of-same-name
			return deferred("the DELETE of an earlier object with this name is unconfirmed")
		}
		// At most one of the two DELETEs can take effect, so together they count as one against the budget.
		all.store.Abandon(last.deletion)
		next.state, next.earlier = retrying, last.deletion
	}
	all.store.Begin(d)
	all.byKey[key] = next
	return nil
}

// abort undoes begin, for an attempt that is known to have deleted nothing.
func (all *intents) abort(key object.Key) {
	all.mu.Lock()
	defer all.mu.Unlock()
	current := all.byKey[key]
	all.store.Abandon(current.deletion)
	delete(all.byKey, key)
	if current.state == retrying {
		all.store.Begin(current.earlier)
		all.byKey[key] = intent{state: unconfirmed, deletion: current.earlier}
	}
}

// markUnconfirmed leaves the intent in the store, and its budget spent.
func (all *intents) markUnconfirmed(key object.Key, d store.Deletion) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.byKey[key] = intent{state: unconfirmed, deletion: d}
}

// recordDeleted moves an intent whose DELETE succeeded to the history, and returns the entry.
func (all *intents) recordDeleted(key object.Key, at time.Time) store.Deletion {
	all.mu.Lock()
	defer all.mu.Unlock()
	d := all.byKey[key].deletion
	d.At = at
	all.store.Complete(d)
	delete(all.byKey, key)
	return d
}

// resolve ends the unconfirmed intent d as deleted or as aborted. It reports false, and does nothing,
// if another worker has resolved d or begun a new attempt since the caller looked d up.
func (all *intents) resolve(key object.Key, d store.Deletion, deleted bool) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	current := all.byKey[key]
	if current.state != unconfirmed || !current.deletion.At.Equal(d.At) { // guard: resolved-once
		return false
	}
	if deleted {
		all.store.Complete(d)
	} else {
		all.store.Abandon(d)
	}
	delete(all.byKey, key)
	return true
}

func (all *intents) get(key object.Key) intent {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byKey[key]
}

func (i intent) isUnconfirmed() bool { return i.state == unconfirmed || i.state == retrying }

func (all *intents) unconfirmedKeys() (keys []object.Key) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for key, i := range all.byKey {
		if i.isUnconfirmed() {
			keys = append(keys, key)
		}
	}
	return keys
}

// unconfirmedBeside counts the unconfirmed DELETEs in key's namespace. It returns 0 if key has
// one of them, because another try at that DELETE takes no more of the budget.
func (all *intents) unconfirmedBeside(key object.Key) (n int) {
	for _, other := range all.unconfirmedKeys() {
		if other == key {
			return 0
		}
		if other.Namespace == key.Namespace {
			n++
		}
	}
	return n
}
