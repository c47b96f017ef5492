// Package policy decides what happens to an object. Its functions are pure:
// facts and a time go in, a verdict comes out. They have no client and no clock.
package policy

import (
	"fmt"
	"time"

	"gleaner/internal/duration"
	"gleaner/internal/object"
)

// Action is what a verdict asks for.
type Action string

// The actions. None is the verdict on an object that is out of scope.
const (
	None   Action = ""
	Keep   Action = "keep"
	Wait   Action = "wait"
	Delete Action = "delete"
)

// Verdict is the outcome of judging one object.
type Verdict struct {
	Action Action
	Reason Reason
	// Message is a sentence for people. It does not change as time passes.
	Message string
	// Since is when the object finished or became an orphan. It and DeleteAt are zero for Keep.
	Since    time.Time
	DeleteAt time.Time
	// Clock is the clock to hand to the next judgement. It is zero unless the
	// deadline counts from when gleaner first saw the object in its present state.
	Clock Clock
	// Confirm is what the API server must confirm before the DELETE.
	Confirm Checks
	// ByNamespace is whether a mark on the Namespace decided it.
	ByNamespace bool
	// AdoptBy is the Job that a kept Service is to be given as its owner, or nil.
	AdoptBy *object.Object
}

// Pending reports whether the object will be deleted unless something changes.
func (v Verdict) Pending() bool { return v.Action == Wait || v.Action == Delete }

// Clock is when an object was first seen in the state that Fingerprint sums up.
type Clock struct {
	Since       time.Time
	Fingerprint uint64
}

// Checks are the facts behind a verdict that a cache cannot prove.
type Checks struct {
	// Absent must all be missing from the API server.
	Absent []object.Link
	// Selector, if not empty, must match no unfinished Pod or, with AnyPhase, no Pod at all.
	Selector []object.Label
	AnyPhase bool
	// Unused must be used by no unfinished Pod or Job, and named by no RoleBinding.
	Unused []object.Key
	// Unchanged, if not nil, must still be at the version that was judged.
	Unchanged *object.Object
	// NoEndpoints: no live slice of this Service may have an endpoint.
	NoEndpoints bool
}

func keep(reason Reason, format string, args ...any) Verdict {
	return Verdict{Action: Keep, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// expire is the verdict on an object that goes ttl after since. The sentence
// starts with state, and names source as where the TTL came from.
func (j judgement) expire(reason Reason, since time.Time, ttl time.Duration, state, source string) Verdict {
	if ttl == duration.Never {
		return keep(reason, "%s, and %s is never.", state, source)
	}
	v := Verdict{
		Action: Wait, Reason: reason, Since: since, DeleteAt: since.Add(ttl),
		Message: state + ", and " + source + " is " + duration.Format(ttl) + ".",
	}
	if !j.now.Before(v.DeleteAt) {
		v.Action = Delete
	}
	return v
}
