package policy

import (
	"slices"

	"gleaner/internal/object"
)

// adoptable reports whether a Service may be made to go with job. The garbage collector
// allows no grace period and checks nothing, so no other Job may need the Service.
func (e evaluation) adoptable(job *object.Object, parents []object.Link) bool {
	// A deployment tool deletes and re-creates its Jobs, and would take the Service along.
	if marks := job.Marks(); marks.Protects() || marks.Managed != "" || e.marksOf(job).Managed != "" {
		return false
	}
	hasOtherParent := slices.ContainsFunc(parents, func(l object.Link) bool { return e.existing(l) != job })
	if e.o.Linking().ByRule || job.Name != e.o.Name || job.Terminating || hasOtherParent {
		return false
	}
	for user := range e.facts.Linked(e.o.Key, object.Subdomain) {
		if user != job {
			return false
		}
	}
	return true
}
