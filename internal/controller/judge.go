package controller

import (
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// entry is what the controller remembers of one object between judgements.
type entry struct {
	uid   types.UID
	clock policy.Clock
	// counted is the series of gleaner_objects that holds the object, or zero.
	counted unique.Handle[outcome]
	// recorded is a hash of the object's record in the store, or zero if it has none.
	recorded uint64
	// deleted is set from the DELETE until the cache catches up, so that none is sent twice.
	deleted bool
	// handled is set once an adoption, or a dry run's deletion, has been carried out and logged.
	handled bool
	// heldBack is whether it counts in namespaceReads.heldBack.
	heldBack bool
}

type outcome struct {
	action policy.Action
	reason policy.Reason
}

// judge brings the record, the metrics and the queues in line with the verdict on key.
func (c *Controller) judge(key object.Key) {
	if key == checkpoint {
		c.reachCheckpoint()
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.feed()
	o, e, v := c.evaluate(key)
	var again time.Time
	if o != nil {
		again = c.watchMarks(o, e, v)
	}
	if v.Action == policy.Wait && (again.IsZero() || v.DeleteAt.Before(again)) {
		again = v.DeleteAt
	}
	if again.IsZero() {
		c.toJudge.Forget(key)
	} else {
		c.toJudge.AddAt(key, again)
	}
	if !hasWork(e, v) {
		c.due.Forget(key)
	} else if !c.due.Scheduled(key) {
		c.due.Add(key)
	}
}

func callsForWork(v policy.Verdict) bool { return v.Action == policy.Delete || v.AdoptBy != nil }

func hasWork(e *entry, v policy.Verdict) bool { return callsForWork(v) && !e.handled }

// evaluate judges key and books the verdict. The object and the entry are nil if there is no verdict.
func (c *Controller) evaluate(key object.Key) (*object.Object, *entry, policy.Verdict) {
	if !c.canJudge(key.Kind) {
		return nil, nil, policy.Verdict{}
	}
	o, e := c.index.Get(key), c.entries[key]
	// A deletion and a creation can arrive as one update. A namesake inherits nothing.
	if e != nil && (o == nil || o.UID != e.uid) {
		c.forget(key, e)
		e = nil
	}
	if o == nil || (e != nil && e.deleted && !o.Terminating) {
		return nil, nil, policy.Verdict{}
	}
	if e == nil {
		e = &entry{}
	}
	v := c.Rules.Judge(o, c.index, e.clock, c.Clock.Now())
	if v.Action == policy.None {
		c.forget(key, e)
		return nil, nil, v
	}
	c.entries[o.Key] = e
	e.uid, e.clock = o.UID, v.Clock
	e.handled = e.handled && callsForWork(v)
	c.record(o, e, v)
	c.drain.judged(key, e, v)
	if c.count(key, e, v) {
		c.noteWarning(o, v)
	}
	return o, e, v
}

func (c *Controller) forget(key object.Key, e *entry) {
	c.count(key, e, policy.Verdict{})
	c.dropRecord(key, e)
	c.setHeldBack(key.Namespace, e, false)
	c.drain.judged(key, e, policy.Verdict{})
	delete(c.entries, key)
}

// restartClock drops the record at once, so that a crash cannot bring the old clock back.
func (c *Controller) restartClock(key object.Key, e *entry) {
	if !e.clock.Since.IsZero() {
		e.clock = policy.Clock{}
		c.dropRecord(key, e)
	}
}

// count moves the object to its verdict's series of gleaner_objects, and reports whether that is a change.
func (c *Controller) count(key object.Key, e *entry, v policy.Verdict) bool {
	var none, series unique.Handle[outcome]
	if v.Action != policy.None {
		series = unique.Make(outcome{v.Action, v.Reason})
	}
	if series == e.counted {
		return false
	}
	if e.counted != none {
		was := e.counted.Value()
		c.Metrics.CountObjects(key.Kind.Name, key.Namespace, string(was.action), string(was.reason), -1)
	}
	if series != none {
		c.Metrics.CountObjects(key.Kind.Name, key.Namespace, string(v.Action), string(v.Reason), 1)
	}
	e.counted = series
	return true
}
