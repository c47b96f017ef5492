package policy

import (
	"time"

	"gleaner/internal/object"
)

// Suspension is what gleaner has seen of the last time that a custom workload was suspended or queued. Many operators
// do not record when that ended, or only some time later, and by its old start the workload would expire as it resumes.
type Suspension struct {
	// Lasts is whether the workload was still waiting when it was last evaluated.
	Lasts bool
	Ended time.Time
}

// EndBy is for a workload that does not wait now. It is zero if the workload was never seen to wait.
func (s Suspension) EndBy(now time.Time) time.Time {
	if s.Lasts {
		return now
	}
	return s.Ended
}

// Seeing returns what is to be remembered after an evaluation of o.
func (s Suspension) Seeing(o *object.Object, now time.Time) Suspension {
	if o.Aging().IsSuspended {
		return Suspension{Lasts: true}
	}
	return Suspension{Ended: s.EndBy(now)}
}
