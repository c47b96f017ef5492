package policy

import (
	"gleaner/internal/kinds"
)

// leakedPod evaluates a Pod that would never end, and that a convention ties to a parent.
func (e evaluation) leakedPod() (v Verdict, applies bool) {
	if e.o.Kind != kinds.Pod || e.o.Finish != nil || !e.o.Linking().ByRule || e.exemptWhileUnfinished() {
		return v, false
	}
	parents := e.servedParents()
	if parent := e.existing(parents); parent != nil {
		return Exists(parent), true
	}
	if v, unknown := e.unknownParent(); unknown {
		return v, true
	}
	return e.orphan(ParentGone, parents, ""), true
}
