package policy

import (
	"gleaner/internal/object"
)

// adoptable reports whether a Service may be made to go with job. The garbage collector
// allows no grace period and checks nothing, so no other Job may need the Service.
func (e evaluation) adoptable(job *object.Object, parents []object.Link) bool {
	// A deployment tool deletes and re-creates its Jobs, and would take the Service along.
	if marks := job.Marks(); !e.Adopt || e.o.Linking().ByRule || job.Name != e.o.Name || job.Terminating || marks.Protects() || marks.Managed != "" {
		return false
	}
	for _, l := range parents {
		if e.existing([]object.Link{l}) != job {
			return false
		}
	}
	for user := range e.facts.Linked(e.o.Key, object.Subdomain) {
		if user != job {
			return false
		}
	}
	return true
}
