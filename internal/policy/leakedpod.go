package policy

import "gleaner/internal/kinds"

// leakedPod evaluates a Pod that would never end, and that a convention ties to a parent.
func (e evaluation) leakedPod() (v Verdict, applies bool) {
	if e.o.Kind != kinds.Pod || e.o.Finish != nil || !e.o.Linking().ByRule || e.exemptWhileUnfinished() {
		return v, false
	}
	parents := e.servedParents()
	v, kept := e.keptByParents(parents)
	if !kept {
		v = e.orphan(ParentGone, parents, "")
	}
	// A Pod that its parent keeps may still go because it is stuck.
	_, isStuck := e.stuck()
	return v, v.Pending() || !isStuck
}
