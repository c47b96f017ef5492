package policy

import "gleaner/internal/kinds"

// workerGone evaluates a Funnel executor Job whose worker Job is gone. It deletes the Job even while it runs,
// because nothing is left to read its result.
func (e evaluation) workerGone() (v Verdict, applies bool) {
	if e.o.Kind != kinds.Job || e.exemptWhileUnfinished() {
		return v, false
	}
	workers := e.parents()
	if len(workers) == 0 || e.existing(workers...) != nil {
		return v, false
	}
	v = e.orphan(WorkerGone, workers, "")
	// If the Job has finished and its TTL runs out before the grace period does, the TTL applies.
	usual := e.finished()
	if usual.Pending() && e.o.Finish != nil && (!v.Pending() || usual.DeleteAt.Before(v.DeleteAt)) {
		return usual, true
	}
	return v, v.Pending()
}
