package policy

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"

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

// Verdict is the outcome of evaluating one object.
type Verdict struct {
	Action Action
	Reason Reason
	// Rule is the name of the config file's rule that applies, or empty.
	Rule string
	// Message is a sentence for people, in which "it" is the object. It does not change as time passes.
	Message string
	// Since is when the object finished or became an orphan. Since and DeleteAt are zero for Keep.
	Since    time.Time
	DeleteAt time.Time
	// Timer must be passed to the next evaluation of the object. It is zero unless
	// the deadline counts from when gleaner first saw the object in its present state.
	Timer GraceTimer
	// Grace is how long that timer runs.
	Grace time.Duration
	// Checks are what must be verified with the API server before the DELETE.
	Checks Checks
	Notice Notice
	// Archive is whether the workload must be archived before it is deleted.
	Archive bool
	// ByNamespace is whether a mark on the Namespace decided the verdict.
	ByNamespace bool
	// AdoptBy is the Job that a kept Service is to be given as its owner, or nil.
	AdoptBy *object.Object
	// KeptBy is the parent or the user whose existence keeps the object, or nil.
	KeptBy *object.Object
	// Along are the Services and claims that Kubernetes will delete with a workload. It is set only for the deleter.
	Along []*object.Object
}

// Pending reports whether the object will be deleted unless something changes.
func (v Verdict) Pending() bool { return v.Action == Wait || v.Action == Delete }

// NotBefore returns a pending verdict with its deadline postponed to at, if it was earlier.
func (v Verdict) NotBefore(at, now time.Time) Verdict {
	if v.DeleteAt.Before(at) {
		v.DeleteAt = at
	}
	if now.Before(v.DeleteAt) {
		v.Action = Wait
	}
	return v
}

// CallsForWrite reports whether the verdict asks for a request now: a DELETE, or the PATCH of an adoption or an announcement.
func (v Verdict) CallsForWrite() bool {
	return v.Action == Delete || v.AdoptBy != nil || v.Notice.Write != NoAnnouncement
}

// MustArchiveNow reports whether the request that the verdict asks for is the DELETE of a workload that needs an archive.
func (v Verdict) MustArchiveNow() bool {
	return v.Archive && v.Action == Delete && v.Notice.Write == NoAnnouncement
}

// Memory is what gleaner knows about an object from earlier evaluations of the same UID. It is kept in the store.
type Memory struct {
	// Timer is the Timer of the last verdict.
	Timer GraceTimer
	// SeenParents is the last result of the function SeenParents.
	SeenParents string
	// NoticeSince is when the workload's deletion was announced, or zero.
	NoticeSince time.Time
	// JustAnnounced is set while the cache does not yet show gleaner's last write to gleaner/delete-at.
	JustAnnounced bool
}

// GraceTimer records when an object was first seen in the state that Fingerprint is the hash of.
type GraceTimer struct {
	Since       time.Time
	Fingerprint uint64
}

// Running reports whether the timer has been started.
func (t GraceTimer) Running() bool { return !t.Since.IsZero() }

// Checks are the facts behind a verdict that a cache cannot prove, because it may be stale or incomplete.
type Checks struct {
	// Absent are the objects that must all be missing from the API server.
	Absent []object.Link
	// Selector, if it is not empty, must match no unfinished Pod or, with AnyPhase, no Pod at all.
	Selector []object.Label
	AnyPhase bool
	// Unused are the objects that no user may refer to. The kind's Needs say which kinds are users.
	Unused []object.Key
	// Unchanged, if it is not nil, must still have the resourceVersion that was evaluated.
	Unchanged *object.Object
	// NoEndpoints requires that no EndpointSlice of the Service has an endpoint, unless the slice is terminating.
	NoEndpoints bool
	// PodSelector, if it is not nil, must match no unfinished Pod and no Pod template. Selector then holds some of its terms.
	PodSelector labels.Selector
	// IdleBackends are the Services that must have no endpoint.
	IdleBackends []object.Key
	// Application, if it is not nil, must have finished or be gone.
	Application *object.Key
	// StillStuck requires that a Pod, or all Pods of a Job, are stuck.
	StillStuck bool
	// KeptOfPods are marked objects that belong to Pods. None of those Pods may belong to one of Owners, which
	// are the workload and all that it is known to own. No cache holds the Pods, so only a list can tell.
	KeptOfPods, Owners []*object.Object
	// NoSubdomain requires that no unfinished Job has the Service as its subdomain.
	NoSubdomain bool
	// Newer are the workloads that keepLast or keepAtMost keeps in place of this one. They must all still exist unchanged.
	Newer []*object.Object
}

func keep(reason Reason, format string, args ...any) Verdict {
	return Verdict{Action: Keep, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (v Verdict) keptBy(o *object.Object) Verdict {
	v.KeptBy = o
	return v
}

// expire is the verdict on an object that is deleted ttl after since. Its
// message starts with state, and names source as where the TTL came from.
func (e evaluation) expire(reason Reason, since time.Time, ttl time.Duration, state, source string) Verdict {
	if ttl == duration.Never {
		return keep(reason, "%s, and %s is never.", state, source)
	}
	v := Verdict{
		Action: Delete, Reason: reason, Since: since, DeleteAt: since.Add(ttl),
		Message: state + ", and " + source + " is " + duration.Format(ttl) + ".",
	}
	if e.now.Before(v.DeleteAt) { // guard: deadline
		v.Action = Wait
	}
	return v
}
