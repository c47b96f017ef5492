package policy

import "gleaner/internal/kinds"

// funnelExecutor evaluates a Funnel executor Job whose worker Job is gone. It deletes the Job even while it runs,
// because nothing is left to read its result. usual is the verdict that the Job would have as any other Job.
func (e evaluation) funnelExecutor(usual Verdict) (v Verdict, applies bool) {
	workers, marks := e.parents(), e.o.Marks()
	if e.o.Kind != kinds.Job || len(workers) == 0 || len(e.o.Owners()) > 0 || marks.Managed != "" || marks.TTL.Set || e.existing(workers) != nil {
		return Verdict{}, false
	}
	v = e.orphan(WorkerGone, workers, "")
	// If the Job has finished and its TTL runs out before the grace period does, the TTL applies.
	if usual.Pending() && e.o.Finish != nil && (!v.Pending() || usual.DeleteAt.Before(v.DeleteAt)) {
		return usual, true
	}
	return v, v.Pending()
}
