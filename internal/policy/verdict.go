package policy

import (
	"fmt"
	"time"

	"gleaner/internal/config/duration"
	"gleaner/internal/index"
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
	Checks []Check
	// Cascade is what Kubernetes will delete with the object. It is set only if the verdict is pending.
	Cascade index.Cascade
	Notice  Notice
	// Archive is what must be archived before the object is deleted.
	Archive Archiving
	// ArchiveParts takes the place of Archive for an object that is no workload, but holds some that must be archived.
	ArchiveParts []Early
	// ByNamespace is whether a mark on the Namespace decided the verdict.
	ByNamespace bool
	// AdoptBy is the Job that a kept Service is to be given as its owner, or nil.
	AdoptBy *object.Object
	// KeptBy is the parent or the user whose existence keeps the object, or nil.
	KeptBy *object.Object
	// Until is when a verdict of Keep ends by itself, or zero.
	Until time.Time
	// Unread are the workloads that must be read in full before the object can have a lasting verdict.
	Unread []*object.Object
	// Marker is the managed marker that keeps the object, or empty.
	Marker string
	// Stalled says what alone keeps an unfinished Job running, or is empty.
	Stalled string
	// Lacks is a permission that a live check has found to be missing, or empty.
	Lacks string
	// Comebacks repeats that of the Memory, so that the history can carry it to the next Job of this name.
	Comebacks int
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

// CallsForWrite reports whether the verdict asks for a DELETE now, or for the PATCH of an adoption or an announcement.
func (v Verdict) CallsForWrite() bool {
	return v.Action == Delete || v.AdoptBy != nil || v.Notice.Write != NoAnnouncement
}

// CallsForDelete reports whether the next request for the object is its DELETE.
func (v Verdict) CallsForDelete() bool { return v.Action == Delete && v.Notice.Write == NoAnnouncement }

// Memory is what gleaner knows about an object from earlier evaluations of the same UID. It is kept in the store.
type Memory struct {
	// Timer is the Timer of the last verdict.
	Timer GraceTimer
	// SeenParents is the last result of the function SeenParents.
	SeenParents string
	// Comebacks counts how often in a row a Job of this name has come back soon after gleaner had deleted it.
	Comebacks int
	// Suspension is the last result of Suspension.Seeing.
	Suspension Suspension
	// NoticeSince is when the workload's deletion was announced, or zero.
	NoticeSince time.Time
	// JustAnnounced is set while the cache does not yet show gleaner's last write to gleaner/delete-at.
	JustAnnounced bool
	// PendingOwner is the result of Policy.PendingOwner. It is not stored.
	PendingOwner *object.Object
}

// GraceTimer records when an object was first seen in the state that Fingerprint is the hash of.
type GraceTimer struct {
	Since       time.Time
	Fingerprint uint64
}

// Running reports whether the timer has been started.
func (t GraceTimer) Running() bool { return !t.Since.IsZero() }

// quoted keeps a name from the cluster from passing for a part of a message.
func quoted[T string | object.Owner](name T) string { return fmt.Sprintf("%.80q", name) }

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
