package policy

import (
	"fmt"
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// companion evaluates what a launcher creates beside a workload: configuration, identity, storage and network objects.
func (e evaluation) companion() Verdict {
	o, parents := e.o, e.servedParents()
	switch {
	case o.Namespace == "" || (!slices.ContainsFunc(parents, isJob) && !o.Linking().ByRule):
		return keep(NoJobLink, "Its labels, name and claim do not tie it to a Job.")
	case len(o.Owners()) > 0:
		return owned(o.Owners()[0])
	case e.marks().Managed != "":
		return managed(e.marks())
	}
	if v, kept := e.keptByParents(parents); kept {
		return v
	}
	if o.NotRetained() { // guard: reclaim-policy
		return keep(NotRetained, "Its reclaim policy is not Retain, so it is Kubernetes' to remove.")
	}
	if v, used := e.use().Of(o); used {
		return v
	}
	v := e.orphan(goneReason(parents), parents, "").checking(Unused{Object: o})
	if v.Pending() && o.Volume() != "" {
		// The history is then the only record of where the claim's data went.
		v.Message += fmt.Sprintf(" It is bound to PersistentVolume %q.", o.Volume())
	}
	return v
}

func isJob(l object.Link) bool { return l.Kind == kinds.Job }
