package policy

import "gleaner/internal/object"

// adoptable reports whether a Service may be made to go with job. The garbage collector
// grants no grace and checks nothing, so the Service must be that Job's alone.
func (j judgement) adoptable(job *object.Object, parents []object.Link) bool {
	// A deployment tool deletes and re-creates its Jobs, and would take the Service along.
	if marks := job.Marks(); !j.Adopt || job.Name != j.o.Name || job.Terminating || marks.Keep || marks.Managed != "" {
		return false
	}
	for _, l := range parents {
		if j.existing([]object.Link{l}) != job {
			return false
		}
	}
	for user := range j.facts.Linked(j.o.Key, object.Uses) {
		if user != job {
			return false
		}
	}
	return true
}
