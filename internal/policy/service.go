package policy

import (
	"fmt"
	"slices"
	"strings"

	"gleaner/internal/object"
)

func (e evaluation) service() Verdict {
	parents, cleaner := e.servedParents(), e.cleaningOwner()
	switch {
	case len(e.o.Links) == 0 && !e.o.Linking().ByRule:
		return keep(NoJobLink, "It is not a headless Service that selects a Job, and has no %s label.", object.JobLabel)
	case len(e.o.Owners()) > 0 && cleaner == nil:
		return owned(e.o.Owners()[0])
	case e.marks().Managed != "":
		return managed(e.marks())
	}
	if v, kept := e.keptByParents(parents); kept {
		if job := v.KeptBy; e.Adopt && job != nil && cleaner == nil && e.adoptable(job, parents) {
			v.AdoptBy, v.Message = job, v.Message+" --adopt makes it the owner."
		}
		return v
	}
	if cleaner != nil {
		return e.podsGone(cleaner, parents)
	}
	orphan := func(sliceState string) Verdict { return e.orphan(goneReason(parents), parents, sliceState) }
	return e.unlessServing(false, orphan)
}

// unlessServing keeps a Service that something relies on, and otherwise returns orphan's verdict.
func (e evaluation) unlessServing(anyPhase bool, orphan func(sliceState string) Verdict) Verdict {
	if v, used := (Use{Facts: e.facts, Ignored: e.gone, AnyPhase: anyPhase}).Of(e.o); used {
		return v
	}
	// An endpoint that came and went while gleaner was down leaves a higher generation.
	var seen []string
	for _, slice := range liveSlices(e.o.Key, e.facts) {
		seen = append(seen, fmt.Sprint(slice.UID(), "@", slice.Generation))
	}
	slices.Sort(seen)
	return orphan(strings.Join(seen, " ")).checking(Unused{Object: e.o, AnyPhase: anyPhase})
}
